package avro

import (
	"fmt"
	"strings"

	"github.com/schemacar/schemacar/internal/rules/verdict"
)

// This file words the changes that both verdicts report.

const fixNewField = "keep the type and add a new field with a default, or start a new subject"

func typeMismatch(at *site) verdict.Finding {
	return at.useFinding("TYPE_MISMATCH",
		fmt.Sprintf("%s is %s for the writer, which the reader cannot read as %s", at.subject(), at.w, at.r), fixNewField)
}

func nameMismatch(at *site) verdict.Finding {
	fix := fmt.Sprintf(`keep the name, or give the reader's %s "aliases": [%q]`, at.r.Name, at.w.Name)
	if outOfReach(at.pair) {
		fix = "keep the short name: the registry heeds no alias from a namespace to a name that has none"
	}
	return at.finding("NAME_MISMATCH", at.path("name"),
		fmt.Sprintf("the writer's %s is named %s for the reader, with no alias that counts for the writer's name", at.w, at.r.Name), fix)
}

func sizeMismatch(at *site) verdict.Finding {
	return at.finding("FIXED_SIZE_MISMATCH", at.path("size"),
		fmt.Sprintf("%s has %d bytes for the writer and %d for the reader", at.r.Name, at.w.Size, at.r.Size), fixNewField)
}

// lostSymbols returns the writer's symbols that the reader lacks.
func lostSymbols(p pair) (lost []string) {
	for _, symbol := range p.w.Symbols {
		if !p.r.HasSymbol(symbol) {
			lost = append(lost, symbol)
		}
	}
	return lost
}

func listed(names []string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

func missingSymbols(at *site) verdict.Finding {
	return at.finding("MISSING_ENUM_SYMBOLS", at.path("symbols"),
		fmt.Sprintf("the reader's %s lacks the writer's %s, and has no default", at.r, listed(lostSymbols(at.pair))),
		`keep every symbol that is written, or give the reader's enum a "default" (a default on the field does not help)`)
}

func missingDefault(at *site, rf *field) verdict.Finding {
	return at.fieldFinding("READER_FIELD_MISSING_DEFAULT_VALUE", rf, nil,
		fmt.Sprintf("the reader needs %s, which the writer does not write and which has no default", rf),
		fmt.Sprintf(`give %s a "default" (a nullable field needs one too), or if it was renamed, list the writer's name in its "aliases"`, rf.Name))
}

func missingBranch(at *site) verdict.Finding {
	return at.useFinding("MISSING_UNION_BRANCH",
		fmt.Sprintf("%s can be %s for the writer, and the reader's %s has no branch for that", at.subject(), at.w, at.r),
		fmt.Sprintf("give the reader's union a branch for %s", at.w.Tag()))
}

func ambiguousField(kind string, at *site, rf *field, sources []*field) verdict.Finding {
	return at.fieldFinding(kind, rf, sources[1],
		fmt.Sprintf("by its name and aliases, the reader's %s matches both %s and %s of the writer", rf, sources[0].Name, sources[1].Name),
		fmt.Sprintf("remove the alias %s", sources[1].Name))
}

func tooComplex(reader, writer *Schema) verdict.Finding {
	at := site{pair: pair{reader.root, writer.root}}
	return at.finding(verdict.TooComplex, "/",
		fmt.Sprintf("the comparison stopped at a limit: %d steps, %d levels of types, or the size of a value to try", maxSteps, maxDepth),
		"split the schema, or make the change in smaller steps")
}
