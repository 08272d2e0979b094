package registrytest

import (
	"encoding/json"
	"slices"

	"github.com/schemacar/schemacar/schema"
)

// This file has the mode IMPORT, with the ways in which it destroys data.

// putMode without force hard-deletes the soft-deleted versions of a scope that enters IMPORT.
func (c call) putMode() ([]byte, error) {
	if c.Make == Karapace {
		return nil, refusal(405, "Method Not Allowed")
	}
	var asked struct{ Mode string }
	if json.Unmarshal(c.body, &asked) == nil && asked.Mode == "IMPORT" && !c.flag("force") && c.mode(c.scope()) != "IMPORT" {
		for subject, all := range c.subjects {
			if context, _ := c.split(subject); subject == c.scope() || c.qualify(context, "") == c.scope() {
				c.remove(all.where(func(v *version) bool { return v.deleted }), true)
			}
		}
	}
	return modes.put(c)
}

func (c call) getMaster() ([]byte, error) {
	if c.Make != Karapace {
		return nil, noRoute()
	}
	return encode(object{"master_available": true}), nil
}

// importVersion stores a version under the ID and the number that were posted.
func (c call) importVersion(subject string, posted schema.Version) (*version, error) {
	context, _ := c.split(subject)
	if c.modes[subject] == nil && c.modes[c.qualify(context, "")] == nil { // the default context's mode reaches no other
		return nil, refusal(42205, "Subject %s is not in import mode", subject)
	}
	d, err := c.parse(subject, posted.Definition, c.flag("normalize"))
	if err != nil {
		return nil, err
	}
	all := c.subjects[subject]
	taken := all.where(func(v *version) bool { return v.number == posted.Version })
	switch c.Make {
	case Apicurio:
		return c.add(subject, d, 0, 0)
	case AxonOps:
		d.Metadata, d.RuleSet = nil, nil
		if twins := slices.Concat(taken, all.where(func(v *version) bool { return !v.deleted && v.Text == d.Text })); len(twins) > 0 {
			return twins[0], nil
		}
		for _, r := range d.References {
			if _, err := c.version(c.qualify(context, r.Subject), r.Version, false); err != nil {
				return nil, refusal(42201, "failed to resolve reference %q", r.Name)
			}
		}
		return c.add(subject, d, posted.ID, max(posted.Version, 0))
	}
	if held := c.space(context).byID[posted.ID]; held != nil && held.guid != d.GUID() {
		return nil, refusal(42205, "Overwrite new schema with id %d is not permitted.", posted.ID)
	}
	if len(taken) > 0 && taken[0].id == posted.ID && !taken[0].deleted {
		return taken[0], nil
	}
	// A taken number is overwritten with no error, and an earlier, soft-deleted holder of the ID goes too.
	c.remove(slices.Concat(taken, all.where(func(v *version) bool { return v.deleted && v.id == posted.ID && v.number < posted.Version })), true)
	return c.add(subject, d, posted.ID, max(posted.Version, 0))
}
