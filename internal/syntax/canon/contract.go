package canon

import (
	"slices"

	"github.com/schemacar/schemacar/internal/syntax/jsontree"
)

const (
	versionProperty = "confluent:version"
	// maxContractValues is for metadata, a rule set or a config. A lookup holds seven at once.
	maxContractValues = 1 << 16
)

// A Contract is a schema's metadata and rule set.
type Contract struct{ metadata, rules value }

// ParseContract reads metadata and a rule set, either of which may be empty.
// One that is not a JSON object, or is past the limit, equals only the same bytes.
func ParseContract(metadata, ruleSet []byte) Contract {
	return Contract{reduceMetadata(parseObject(metadata)), reduceRules(parseObject(ruleSet))}
}

// parseObject returns what it cannot read as a string.
func parseObject(raw []byte) value {
	if len(raw) == 0 {
		return nil
	}
	text := string(raw)
	v, _, err := readJSON(&jsontree.Reader{Limit: maxContractValues}, text)
	if err != nil || v.Shape != jsontree.Object && v.Shape != jsontree.Null {
		return &jsontree.Value{Shape: jsontree.String, Text: text}
	}
	return v
}

// Print is equal for all spellings of a contract.
func (c Contract) Print() Print {
	return printOf(func(w writer) {
		for _, part := range []value{c.metadata, c.rules} {
			if !empty(part) {
				w.value(part)
			}
			w.raw(";")
		}
	})
}

// Forms returns the form of the metadata and that of the rule set, but none for one that says nothing.
func (c Contract) Forms() (forms []string) {
	for _, part := range slices.DeleteFunc([]value{c.metadata, c.rules}, empty) {
		forms = append(forms, formOf(part))
	}
	return forms
}

// Unversioned returns the contract without its confluent:version property.
func (c Contract) Unversioned() Contract {
	if properties := c.metadata.Find("properties"); properties.Find(versionProperty) != nil {
		rest := without(properties, func(member value) bool { return member.Key == versionProperty })
		c.metadata = pruned(merge(c.metadata, &jsontree.Value{Shape: jsontree.Object, Items: []value{rest}}, second))
	}
	return c
}

// A Config is what a subject's config says about lookups.
type Config struct {
	Normalize           bool
	defaults, overrides Contract
	unreadable          bool
}

// ParseConfig reads a subject's config, which may be empty.
func ParseConfig(raw []byte) (_ Config, ok bool) {
	v := parseObject(raw)
	contract := func(prefix string) Contract {
		return Contract{reduceMetadata(v.Find(prefix + "Metadata")), reduceRules(v.Find(prefix + "RuleSet"))}
	}
	normalize, unreadable := v.Find("normalize"), is(v, jsontree.String)
	return Config{is(normalize, jsontree.Boolean) && normalize.Text == "true", contract("default"), contract("override"), unreadable}, !unreadable
}

// Adds reports whether the config has default or override metadata or rules. One that cannot be read may.
func (c Config) Adds() bool {
	return c.unreadable || !empty(c.defaults.metadata) || !empty(c.defaults.rules) || !empty(c.overrides.metadata) || !empty(c.overrides.rules)
}

// Inherit returns the contract that the registry would store for c. A part that
// c leaves out comes from the latest version; the config's defaults go under
// it and its overrides on top. It fails if latest is needed and nil, or if
// something that it must merge could not be read.
func (c Contract) Inherit(latest *Contract, config Config) (_ Contract, ok bool) {
	if config.unreadable || latest == nil && (c.metadata == nil || c.rules == nil) {
		return c, false
	}
	if c.metadata == nil {
		c.metadata = latest.Unversioned().metadata
	}
	if c.rules == nil {
		c.rules = latest.rules
	}
	unread := is(c.metadata, jsontree.String) || is(c.rules, jsontree.String)
	return config.defaults.under(c).under(config.overrides), !unread || !config.Adds()
}

func (c Contract) under(top Contract) Contract {
	return Contract{
		merge(c.metadata, top.metadata, func(low, high value) value {
			if low.Shape != jsontree.Array || high.Shape != jsontree.Array {
				return merge(low, high, second)
			}
			both := joined(low, high)
			makeSet(both)
			return both
		}),
		merge(c.rules, top.rules, func(low, high value) value {
			if low.Shape != jsontree.Array || high.Shape != jsontree.Array {
				return high
			}
			replaced := map[string]bool{}
			for _, rule := range high.Items {
				replaced[ruleName(rule)] = true
			}
			return joined(without(low, func(rule value) bool { return replaced[ruleName(rule)] }), high)
		}),
	}
}

func ruleName(rule value) string {
	name, _ := rule.GetString("name")
	return name
}

func second(_, high value) value { return high }

func joined(low, high value) value {
	return &jsontree.Value{Shape: high.Shape, Key: high.Key, Items: slices.Concat(low.Items, high.Items)}
}

// merge lays one object over another. both decides a member that each has.
func merge(low, high value, both func(low, high value) value) value {
	if high == nil {
		return low
	}
	if !is(low, jsontree.Object) || high.Shape != jsontree.Object {
		return high
	}
	merged := joined(low, high)
	for i, member := range high.Items {
		if below := low.Find(member.Key); below != nil {
			merged.Items[len(low.Items)+i] = both(below, member)
		}
	}
	merged.Sort() // which keeps the later of two members
	return merged
}

func reduceMetadata(v value) value {
	v = pruned(v)
	makeSet(v.Find("sensitive"))
	if tags := v.Find("tags"); is(tags, jsontree.Object) {
		for _, list := range tags.Items {
			makeSet(list)
		}
	}
	return v
}

func reduceRules(v value) value {
	if v = pruned(v); !is(v, jsontree.Object) {
		return v
	}
	for _, rules := range v.Items {
		for i, rule := range rules.Items {
			if rules.Shape == jsontree.Array && rule.Shape == jsontree.Object {
				rules.Items[i] = pruned(rule)
				makeSet(rule.Find("tags"))
			}
		}
	}
	return v
}

func empty(v value) bool {
	return v == nil || v.Shape == jsontree.Null || v.Shape == jsontree.Boolean && v.Text == "false" || len(v.Items) == 0 && v.Text == ""
}

// pruned drops the members that some clients write and others leave out.
func pruned(v value) value {
	switch {
	case is(v, jsontree.Null):
		return nil
	case is(v, jsontree.Object):
		return without(v, empty)
	}
	return v
}
