package canon

import (
	"maps"
	"slices"
)

const versionProperty = "confluent:version"

// A Contract is a schema's metadata and rule set.
type Contract struct{ metadata, rules value }

// ParseContract reads metadata and a rule set, either of which may be empty.
// One that is not a JSON object equals only the same bytes.
func ParseContract(metadata, ruleSet []byte) Contract {
	return Contract{reduceMetadata(parseObject(metadata)), reduceRules(parseObject(ruleSet))}
}

func parseObject(raw []byte) value {
	if len(raw) == 0 {
		return value{}
	}
	v, err := parseJSON(string(raw))
	if err != nil || v.kind != object && !v.is("null") {
		return stringValue(string(raw))
	}
	return v
}

// A ContractForm is equal for all spellings of a Contract. A part that says
// nothing is empty.
type ContractForm struct{ Metadata, RuleSet string }

// Form returns the contract's form.
func (c Contract) Form() ContractForm {
	form := func(v value) string {
		if v.empty() {
			return ""
		}
		return v.String()
	}
	return ContractForm{form(c.metadata), form(c.rules)}
}

// Unversioned returns the contract without its confluent:version property.
func (c Contract) Unversioned() Contract {
	properties := c.metadata.members["properties"]
	if properties.members[versionProperty].kind != absent {
		c.metadata = c.metadata.with("properties", properties.with(versionProperty, value{})).pruned()
	}
	return c
}

// A Config is what a subject's config says about lookups.
type Config struct {
	Normalize           bool
	defaults, overrides Contract
}

// ParseConfig reads a subject's config, which may be empty.
func ParseConfig(raw []byte) (_ Config, ok bool) {
	v := parseObject(raw)
	contract := func(prefix string) Contract {
		return Contract{reduceMetadata(v.members[prefix+"Metadata"]), reduceRules(v.members[prefix+"RuleSet"])}
	}
	return Config{v.members["normalize"].is("true"), contract("default"), contract("override")}, v.kind != str
}

// Adds reports whether the config has default or override metadata or rules.
func (c Config) Adds() bool {
	return c.defaults.Form() != ContractForm{} || c.overrides.Form() != ContractForm{}
}

// Inherit returns the contract that the registry would store for c. A part that
// c leaves out comes from the latest version; the config's defaults go under
// it and its overrides on top. It fails if latest is needed and nil.
func (c Contract) Inherit(latest *Contract, config Config) (_ Contract, ok bool) {
	if latest == nil && (c.metadata.kind == absent || c.rules.kind == absent) {
		return c, false
	}
	if c.metadata.kind == absent {
		c.metadata = latest.Unversioned().metadata
	}
	if c.rules.kind == absent {
		c.rules = latest.rules
	}
	return config.defaults.under(c).under(config.overrides), true
}

func (c Contract) under(top Contract) Contract {
	return Contract{
		merge(c.metadata, top.metadata, func(low, high value) value {
			if low.kind == array && high.kind == array {
				high.items = slices.Concat(low.items, high.items)
				return high.asSet()
			}
			return merge(low, high, func(_, high value) value { return high })
		}),
		merge(c.rules, top.rules, func(low, high value) value {
			replaced := map[string]bool{}
			for _, rule := range high.items {
				replaced[rule.members["name"].text] = true
			}
			kept := slices.DeleteFunc(slices.Clone(low.items), func(rule value) bool { return replaced[rule.members["name"].text] })
			high.items = slices.Concat(kept, high.items)
			return high
		}),
	}
}

// merge lays one object over another. both decides a member that each has.
func merge(low, high value, both func(low, high value) value) value {
	if high.kind == absent {
		return low
	}
	if low.kind != object || high.kind != object {
		return high
	}
	low.members = maps.Clone(low.members)
	for key, member := range high.members {
		if below, ok := low.members[key]; ok {
			member = both(below, member)
		}
		low.members[key] = member
	}
	return low
}

func reduceMetadata(v value) value {
	v = v.pruned().withSet("sensitive")
	tags := v.members["tags"].members
	for path, list := range tags {
		tags[path] = list.asSet()
	}
	return v
}

func reduceRules(v value) value {
	v = v.pruned()
	for _, rules := range v.members {
		for i, rule := range rules.items {
			rules.items[i] = rule.pruned().withSet("tags")
		}
	}
	return v
}

func (v value) empty() bool {
	return len(v.items) == 0 && len(v.members) == 0 && (v.text == "" || v.is("null") || v.is("false"))
}

// pruned drops the members that some clients write and others leave out.
func (v value) pruned() value {
	if v.is("null") {
		return value{}
	}
	v.members = maps.Clone(v.members)
	maps.DeleteFunc(v.members, func(_ string, member value) bool { return member.empty() })
	return v
}

// with returns a copy of an object with one member set, or removed if it is absent.
func (v value) with(key string, member value) value {
	v.members = maps.Clone(v.members)
	if member.kind == absent {
		delete(v.members, key)
	} else {
		v.members[key] = member
	}
	return v
}

func (v value) withSet(key string) value { return v.with(key, v.members[key].asSet()) }
