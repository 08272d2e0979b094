package registrytest

import (
	"encoding/json"
	"maps"
	"slices"
)

// An object is a JSON object of any shape: the model keeps what it is given.
type object = map[string]any

// settings are the configs or the modes by subject. The global one is under "".
type settings map[string]object

func (all settings) merge(subject string, changes object) {
	merged := object{}
	maps.Copy(merged, all[subject])
	maps.Copy(merged, changes)
	if level, ok := merged["compatibility"]; ok { // requests and answers name it differently
		merged["compatibilityLevel"] = level
		delete(merged, "compatibility")
	}
	all[subject] = merged
}

// effective lays a subject's settings over its context's and the global ones.
func (s *store) effective(all settings, subject string) object {
	context, _ := s.split(subject)
	merged := maps.Clone(all[""])
	maps.Copy(merged, all[s.qualify(context, "")])
	maps.Copy(merged, all[subject])
	return merged
}

func (s *store) mode(subject string) string {
	mode, _ := s.effective(s.modes, subject)["mode"].(string)
	return mode
}

// unalias takes one hop.
func (s *store) unalias(subject string) string {
	if alias, _ := s.configs[subject]["alias"].(string); alias != "" && subject != "" && !s.noAliases {
		context, _ := s.split(subject)
		return s.qualify(context, alias)
	}
	return subject
}

// members is metadata or a rule set.
type members object

func decodeObject(raw []byte) (m members) {
	_ = json.Unmarshal(raw, &m) // what is no object says nothing
	return m
}

// encode sorts the keys and leaves out what is null or empty. It may return nil.
func (m members) encode() []byte {
	if pruned := prune(object(m)); pruned != nil {
		return encode(pruned)
	}
	return nil
}

func prune(value any) any {
	switch value := value.(type) {
	case object:
		kept := object{}
		for name, member := range value {
			if member = prune(member); member != nil && member != false {
				kept[name] = member
			}
		}
		if len(kept) == 0 {
			return nil
		}
		return kept
	case []any:
		if len(value) == 0 {
			return nil
		}
		var kept []any
		for _, item := range value {
			kept = append(kept, prune(item))
		}
		return kept
	}
	return value
}

// overlay merges objects at every depth, and joins lists without repeats.
func overlay(low, high object) object {
	merged := object{}
	maps.Copy(merged, low)
	for name, value := range high {
		switch above := value.(type) {
		case object:
			below, _ := merged[name].(object)
			value = overlay(below, above)
		case []any:
			below, _ := merged[name].([]any)
			value = append(slices.DeleteFunc(slices.Clone(below), func(old any) bool {
				return slices.ContainsFunc(above, func(item any) bool { return itemName(item) == itemName(old) })
			}), above...)
		}
		merged[name] = value
	}
	return merged
}

// itemName tells rules apart by name, and anything else by value.
func itemName(item any) string {
	if rule, ok := item.(object); ok {
		item = rule["name"]
	}
	return string(encode(item))
}

func properties(metadata members) object {
	found, _ := metadata["properties"].(object)
	return found
}

func unversioned(raw []byte) []byte {
	metadata := decodeObject(raw)
	delete(properties(metadata), "confluent:version")
	return metadata.encode()
}
