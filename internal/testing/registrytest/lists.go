package registrytest

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/schemacar/schemacar/schema"
)

const (
	everyContext = ":*:"
	defaultLimit = 1000
)

// listed leaves the versions that the deleted and deletedOnly parameters ask for.
func (c call) listed(all versions) versions {
	deleted, only := c.flag("deleted"), c.flag("deletedOnly")
	return all.where(func(v *version) bool { return v.deleted == only || deleted && !only })
}

// prefixed returns the subjects that subjectPrefix asks for, in order.
func (c call) prefixed(everyContextByDefault bool) []string {
	prefix, everywhere := c.query.Get("subjectPrefix"), false
	if c.noPrefixes {
		prefix = ""
	}
	if !c.noContexts && !c.contextsApart {
		prefix, everywhere = strings.CutPrefix(prefix, everyContext)
		everywhere = everywhere || everyContextByDefault && !c.query.Has("subjectPrefix") && c.context == schema.DefaultContext
	}
	context, prefix := c.split(c.qualify(c.context, prefix))
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.subjects)), func(subject string) bool {
		own, name := c.split(subject)
		return !strings.HasPrefix(name, prefix) || own != context && !everywhere
	})
}

func (c call) listSubjects() ([]byte, error) {
	deleted, only := c.flag("deleted"), c.flag("deletedOnly")
	names := slices.DeleteFunc(c.prefixed(true), func(subject string) bool {
		live := c.subjects[subject].newest(false) != nil
		return live && only || !live && !only && !deleted
	})
	for i, subject := range names {
		names[i] = c.named(&version{subject: subject})
	}
	return page(c, names, 0)
}

// A lazyEntity is built only if it is on the page.
type lazyEntity struct {
	call *call
	v    *version
}

func (l lazyEntity) MarshalJSON() ([]byte, error) {
	as := l.call.ofNumber
	if l.call.listsPlain {
		as = shape(strings.Replace(string(as), "metadata ruleSet", "", 1))
	}
	entity, err := l.call.answer(l.v, as)
	if err != nil || !l.call.flag("aliases") {
		return entity, err
	}
	var names []string
	for _, name := range slices.Sorted(maps.Keys(l.call.configs)) {
		if name != l.v.subject && l.call.unalias(name) == l.v.subject {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return entity, nil
	}
	aliases, err := json.Marshal(names)
	return fmt.Appendf(entity[:len(entity)-1], `,"aliases":%s}`, aliases), err
}

func (c call) listSchemas() ([]byte, error) {
	c.query.Del("format")
	if c.listsDeleted && !c.query.Has("deleted") {
		c.query.Set("deleted", "true")
	}
	var list []lazyEntity
	for _, subject := range c.prefixed(false) {
		listed := c.listed(c.subjects[subject])
		if c.flag("latestOnly") && len(listed) > 0 {
			listed = listed[len(listed)-1:]
		}
		for _, v := range listed {
			list = append(list, lazyEntity{&c, v})
		}
	}
	return page(c, list, defaultLimit)
}

func (c call) listVersions() ([]byte, error) {
	var numbers []int
	for _, v := range c.listed(c.subjects[c.subject()]) {
		if v.deleted && c.flag("deletedAsNegative") {
			numbers = append(numbers, -v.number)
		} else {
			numbers = append(numbers, v.number)
		}
	}
	if numbers == nil && (!c.flag("deletedOnly") || len(c.subjects[c.subject()]) == 0) {
		return nil, noSubject(c.subject())
	}
	if c.listedVersions > 0 {
		numbers = numbers[:min(len(numbers), c.listedVersions)]
	}
	return page(c, numbers, 0)
}

func (c call) holders() (versions, error) {
	only := c.query.Get("subject")
	asked, err := c.askedID()
	if err != nil {
		return nil, err
	}
	return c.listed(asked.uses).where(func(v *version) bool { return !c.filtersHolders || only == "" || c.named(v) == only }), nil
}

func (c call) listVersionsOfID() ([]byte, error) {
	holders, err := c.holders()
	if err != nil {
		return nil, err
	}
	type holder struct {
		Subject string `json:"subject"`
		Version int    `json:"version"`
	}
	var list []holder
	for _, v := range holders {
		list = append(list, holder{c.named(v), v.number})
	}
	return page(c, list, 0)
}

func (c call) listSubjectsOfID() ([]byte, error) {
	holders, err := c.holders()
	if err != nil {
		return nil, err
	}
	var list []string
	for _, v := range holders {
		if !slices.Contains(list, c.named(v)) {
			list = append(list, c.named(v))
		}
	}
	return page(c, list, 0)
}

func (c call) listIDsOfGUID() ([]byte, error) {
	list := []object{}
	for _, found := range c.byGUID(c.args[0]) {
		list = append(list, object{"context": found.context, "id": found.id})
	}
	return encode(list), nil
}

func (c call) listReferrers() ([]byte, error) {
	deleted := c.flag("deleted")
	v, err := c.askedVersion(deleted || !c.liveReferees)
	if err != nil {
		return nil, err
	}
	return page(c, c.referrers(v, deleted), defaultLimit)
}

func (c call) listContexts() ([]byte, error) {
	if c.contextList != "" {
		return []byte(c.contextList), nil
	}
	return page(c, slices.DeleteFunc(c.contextNames(), func(name string) bool {
		return !strings.HasPrefix(name, c.query.Get("contextPrefix"))
	}), 0)
}
