package registrytest

import (
	"cmp"
	"maps"
	"slices"
)

// A topicPart is the key or the value of a Kafka topic. It is in no context.
type topicPart struct{ topic, cluster, part string }

// id is the topic's, whatever ID was posted for it.
func (at topicPart) id() string { return at.cluster + ":" + at.topic }

// wildcard stands for every cluster, or for every topic.
const wildcard = "-"

func (c call) listAssociations() ([]byte, error) {
	asks := func(name, value string) bool { return !c.query.Has(name) || slices.Contains(c.query[name], value) }
	var list []object
	for _, at := range slices.SortedFunc(maps.Keys(c.associations), func(a, b topicPart) int {
		return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.cluster, b.cluster), cmp.Compare(a.part, b.part))
	}) {
		if (c.args[0] == wildcard || c.args[0] == at.cluster) && (c.args[1] == wildcard || c.args[1] == at.topic) &&
			asks("associationType", at.part) && asks("resourceType", "topic") && asks("lifecycle", "WEAK") {
			list = append(list, object{
				"subject": c.associations[at], "resourceName": at.topic, "resourceNamespace": at.cluster, "resourceId": at.id(),
				"resourceType": "topic", "associationType": at.part, "lifecycle": "WEAK", "frozen": false,
			})
		}
	}
	return page(c, list, defaultLimit)
}

func (c call) deleteAssociations() ([]byte, error) {
	maps.DeleteFunc(c.associations, func(at topicPart, _ string) bool { return at.id() == c.args[0] })
	return nil, nil
}

// postAssociations creates weak associations, which are those of subjects that exist already.
func (c call) postAssociations() ([]byte, error) {
	var posted struct {
		Topic   string `json:"resourceName"`
		Cluster string `json:"resourceNamespace"`
		ID      string `json:"resourceId"`
		Type    string `json:"resourceType"`
		Parts   []struct {
			Subject   string `json:"subject"`
			Part      string `json:"associationType"`
			Lifecycle string `json:"lifecycle"`
			Frozen    bool   `json:"frozen"`
		} `json:"associations"`
	}
	if err := c.decodeBody(&posted); err != nil {
		return nil, err
	}
	if posted.Type = cmp.Or(posted.Type, "topic"); posted.Topic == "" || posted.Cluster == "" || posted.ID == "" || posted.Type != "topic" || len(posted.Parts) == 0 {
		return nil, refusal(42212, "The association is invalid")
	}
	added := map[topicPart]string{}
	for i := range posted.Parts {
		p := &posted.Parts[i]
		p.Subject, p.Part, p.Lifecycle = c.unalias(c.qualify(c.context, p.Subject)), cmp.Or(p.Part, "value"), cmp.Or(p.Lifecycle, "WEAK")
		at := topicPart{posted.Topic, posted.Cluster, p.Part}
		switch old := c.associations[at]; {
		case p.Part != "key" && p.Part != "value" || p.Lifecycle != "WEAK" || p.Frozen || added[at] != "":
			return nil, refusal(42212, "The association is invalid")
		case old != "" && old != p.Subject:
			return nil, refusal(40903, "An association of type '%s' already exists for resource '%s'", p.Part, posted.Topic)
		case c.subjects[p.Subject].newest(false) == nil:
			return nil, refusal(40907, "No active version exists for subject '%s'", p.Subject)
		}
		added[at] = p.Subject
	}
	maps.Copy(c.associations, added)
	return encode(posted), nil
}
