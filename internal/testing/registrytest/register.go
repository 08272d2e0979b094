package registrytest

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/schemacar/schemacar/schema"
)

func (s *store) source(subject string, d schema.Definition) (schema.Source, error) {
	return schema.Resolve(subject, d, func(subject string, number int) (schema.Definition, error) {
		v, err := s.version(subject, number, true)
		if err != nil {
			return schema.Definition{}, err
		}
		return v.Definition, nil
	})
}

// parse returns a requested definition as the registry would store it.
func (s *store) parse(subject string, d schema.Definition, normalize bool) (schema.Definition, error) {
	normalize = normalize || s.effective(s.configs, subject)["normalize"] == true
	context, _ := s.split(subject)
	d.Type, d.References = d.Language(), slices.Clone(d.References)
	for i, r := range d.References {
		if v, err := s.version(s.qualify(context, r.Subject), r.Version, true); err == nil {
			d.References[i].Version = v.number
		}
	}
	if normalize {
		slices.SortStableFunc(d.References, func(a, b schema.Reference) int { return cmp.Compare(a.Name, b.Name) })
	}
	source, err := s.source(subject, d)
	if err == nil {
		d.Text, err = reprint(source, normalize)
	}
	if err != nil {
		return d, refusal(42201, "Invalid schema: %v", err)
	}
	d.Metadata, d.RuleSet = decodeObject(d.Metadata).encode(), decodeObject(d.RuleSet).encode()
	return d, nil
}

// inherit completes metadata and rules from the latest version and the config.
func (s *store) inherit(subject string, d schema.Definition) schema.Definition {
	if last := s.subjects[subject].newest(false); last != nil {
		if d.Metadata == nil {
			d.Metadata = unversioned(last.Metadata)
		}
		if d.RuleSet == nil {
			d.RuleSet = last.RuleSet
		}
	}
	config := s.effective(s.configs, subject)
	between := func(name string, own []byte) []byte {
		defaults, _ := config["default"+name].(object)
		overrides, _ := config["override"+name].(object)
		return members(overlay(overlay(defaults, decodeObject(own)), overrides)).encode()
	}
	d.Metadata, d.RuleSet = between("Metadata", d.Metadata), between("RuleSet", d.RuleSet)
	return d
}

// lookup finds a parsed definition in a subject, or returns nil.
func (s *store) lookup(subject string, d schema.Definition, deleted bool) *version {
	context, _ := s.split(subject)
	if s.subjects[subject] == nil {
		return nil
	}
	for _, asked := range []schema.Definition{d, s.inherit(subject, d)} {
		if c := s.contexts[context].byGUID[asked.GUID()]; c != nil && c.Type == asked.Type {
			if v := c.uses.where(func(v *version) bool { return v.subject == subject }).newest(deleted); v != nil {
				return v
			}
		}
		for _, v := range slices.Backward(s.subjects[subject]) {
			if (deleted || !v.deleted) && s.equivalent(asked, v) {
				return v
			}
		}
	}
	return nil
}

func (s *store) equivalent(asked schema.Definition, v *version) bool {
	sameText := asked.Text == v.Text
	switch {
	case asked.Type != v.Type:
		return false
	case len(asked.References) > 0:
		sameText = sameText && slices.Equal(asked.References, v.References)
	case asked.Type == schema.Avro && len(v.References) > 0:
		inlined, err := s.format(v, "resolved")
		sameText = err == nil && inlined == asked.Text
	}
	return sameText && bytes.Equal(asked.RuleSet, v.RuleSet) &&
		(bytes.Equal(asked.Metadata, v.Metadata) || bytes.Equal(asked.Metadata, unversioned(v.Metadata)))
}

func (s *store) configAdds(subject string) bool {
	config := s.effective(s.configs, subject)
	return config["defaultMetadata"] != nil || config["overrideMetadata"] != nil || config["defaultRuleSet"] != nil || config["overrideRuleSet"] != nil
}

func (s *store) register(subject string, d schema.Definition, normalize bool) (*version, error) {
	if last := s.subjects[subject].newest(false); last != nil && d.Text == "" {
		d.Type, d.Text, d.References = last.Type, last.Text, last.References
	}
	d, err := s.parse(subject, d, normalize)
	if err != nil {
		return nil, err
	}
	asked := d
	if s.configAdds(subject) {
		asked = s.inherit(subject, d)
	}
	if v := s.lookup(subject, asked, false); v != nil {
		return v, nil
	}
	if s.mode(subject) != "READWRITE" {
		return nil, refusal(42205, "Subject %s is not in read-write mode", subject)
	}
	v, err := s.add(subject, s.inherit(subject, d), 0, 0)
	if err != nil {
		return nil, err
	}
	s.remove(v.uses.where(func(old *version) bool {
		return old.subject == subject && old.deleted && len(s.referrers(old, true)) == 0
	}), true)
	return v, nil
}

func (s *store) format(v *version, format string) (string, error) {
	serialized, resolved := format == "serialized" && v.Type == schema.Protobuf, format == "resolved" && v.Type == schema.Avro
	if !serialized && !resolved {
		return v.Text, nil
	}
	source, err := s.source(v.subject, v.Definition)
	switch {
	case err != nil:
		return "", err
	case resolved:
		return printAvro(source, true)
	}
	return source.Format(format)
}
