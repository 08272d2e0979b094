package test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/metrics"
	"github.com/schemacar/schemacar/test/harness"
	"github.com/schemacar/schemacar/test/internal/story"
)

// inStates returns a version for each state, of which "" is none.
func inStates(states ...string) (versions []story.Version) {
	for i, state := range states {
		versions = append(versions, story.Version{Text: story.Record(fmt.Sprintf(`{"name":"f%d","type":"int","default":0}`, i)), State: state})
	}
	return versions
}

func reading(subject string, version int) metrics.Use {
	return metrics.Use{Subject: subject, Version: version, Via: "id"}
}

// shelf returns the flags for a bundle with every kind of version that may look unused, and those for its sidecar.
func shelf(t *testing.T) (bundle []string, sidecar string) {
	holder := func(name string, part int) story.Version {
		return story.Version{
			Text:       `{"type":"record","name":"Box","fields":[{"name":"` + name + `","type":["null","Order"],"default":null}]}`,
			References: []story.Reference{{Name: "Order", Subject: "part", Version: part}},
		}
	}
	bundle = story.Build(t, map[string]story.Subject{
		"shop/orders": {Owner: "Shop", Active: 4, Versions: inStates("retired", "", "", "", "", "candidate"), Producers: map[string]int{"batch": 3}},
		"shop/carts":  {Owner: "Shop", Versions: inStates("", "", "")},
		"lone":        {Versions: inStates("retired", "")},
		"pair":        {Versions: inStates("retired", "", "")},
		"part":        {Owner: "stock", Versions: inStates("", "", "")},
		"box":         {Owner: "post", Versions: []story.Version{holder("a", 1), holder("b", 3), holder("c", 2)}},
		"quiet":       {Versions: inStates("", "")},
		"p*":          {Versions: inStates("", "")},
		"#tag":        {Versions: inStates("", "")},
		story.Hostile: {Versions: inStates("", "")},
	})
	return bundle, "--sidecar=app=" + adminWith(t,
		reading("shop/orders", 4), reading("shop/carts", 2), reading("lone", 1), reading("pair", 1), reading("part", 3),
		reading("box", 2), reading("p*", 2), reading("#tag", 2), reading(story.Hostile, 2))
}

func TestUnusedVersionsAreRetiredInBulk(t *testing.T) {
	t.Parallel()
	bundle, sidecar := shelf(t)
	usage := func(args ...string) harness.Result {
		return harness.Run(t, story.Args(bundle, append([]string{"usage", sidecar}, args...)...)...)
	}
	list := usage("--unused").Exits(t, 0, "8 versions can be retired",
		"shop/orders version 5: it is newer than the active version", "shop/orders version 6: it is a candidate",
		"shop/carts version 3: it is the version that latest means", "part version 2: box version 3 refers to it",
		"2 versions of quiet: no sidecar reports any use").Stdout
	harness.Expect(t, "the list", list, fmt.Sprintf("\"#tag:1\"\n%q\nbox:1\np*:1\npair:2\npart:1\nshop/carts:1\nshop/orders:2\n", story.Hostile+":1"))

	harness.Expect(t, "one owner's list", usage("--unused", "--owner", "shop").Exits(t, 0).Stdout, "shop/carts:1\nshop/orders:2\n")
	// Its version 1 can go only with a version of another owner.
	harness.Expect(t, "the list without the referrer", usage("--unused", "--owner", "stock").Exits(t, 0, "No version can be retired", "box version 1 refers to it").Stdout, "")
	usage("--owner", "shoq").Exits(t, 2, `has the owner "shoq"; they have Shop, post and stock`)
	usage("--unused", "--subject", "shop*", "--subject", "shoq*").Exits(t, 2, `no subject matches "shoq*"`)

	var report struct{ Retire []struct{ Allowed bool } }
	if err := json.Unmarshal([]byte(usage("--unused", "--subject", "shop/carts", "--json").Stdout), &report); err != nil {
		t.Fatal(err)
	}
	harness.Expect(t, "the verdicts", fmt.Sprint(report.Retire), "[{true} {false}]")

	next, keys := filepath.Join(t.TempDir(), "next.tar.gz"), harness.Keys(t)
	edited := "\ufeff# checked\r\n\r\n" + strings.ReplaceAll(list, "\n", " \r\n")
	reissued := harness.With{Stdin: edited}.MustRun(t, "bundle", "reissue", bundle[1], "--trust", bundle[3], "--retire-from", "-", "--key", keys.Private, "--out", next)
	harness.Expect(t, "what reissue warns of", reissued.Stderr, "")
	harness.Expect(t, "the versions that were retired", strings.Count(harness.MustRun(t, "bundle", "diff", bundle[1], next).Stdout, "to retired"), strings.Count(list, "\n"))
	bundle = []string{"--bundle", next, "--trust", keys.Public}
	harness.Expect(t, "the list afterwards", usage("--unused").Exits(t, 0).Stdout, "")
}

func TestRetireJudgesItsVersionsTogether(t *testing.T) {
	t.Parallel()
	bundle, sidecar := shelf(t)
	for _, c := range []struct {
		args string
		code int
		says string
	}{
		{"--retire lone:2", 1, "Do not retire lone version 2: it is the subject's only writable version."},
		{"--retire pair:3", 0, "latest would then mean an older version"},
		{"--retire pair:3 --retire pair:2", 1, "Do not retire pair version 3: it is the subject's only writable version, once the older ones are retired. pair version 2 can be retired"},
		{"--retire part:1", 1, "box version 1 refers to it, and is not retired with it"},
		{"--retire part:1 --retire box:1 --retire b?x:1", 0, "2 of these 2 versions can be retired"},
		{"--retire sh*:*", 1, "6 of these 9 versions can be retired"},
		{"--retire p*:1", 0, "p* version 1 can be retired"}, // and not part or pair, which cannot
		{"--retire *:1 --owner shop", 0, "2 of these 2 versions"},
		{"--retire pair:2 --owner shop", 2, "none of these subjects has the owner"},
		{"--retire sh*:2 --retire shoq*:*", 2, `no subject matches "shoq*"`},
		{"--retire sh*:9", 2, `no subject that matches "sh*" has a version 9`},
		{"--retire pair:2 --unused", 2, "can't be used together"},
	} {
		story.Expect(t, c.code, story.Args(bundle, append([]string{"usage", sidecar}, strings.Fields(c.args)...)...), c.says)
	}
	story.Expect(t, 1, []string{"usage", sidecar, "--retire", "lone:2"}, "it may be the subject's only writable version")
	story.Expect(t, 2, []string{"usage", sidecar, "--retire", "sh*:1"}, "needs --bundle or --upstream")
	story.Expect(t, 2, []string{"usage", sidecar, "--unused"}, "needs --bundle or --upstream")
	story.Expect(t, 2, []string{"usage", sidecar, "--owner", "shop"}, "needs --bundle")

	keys, folder := harness.Keys(t), t.TempDir()
	for _, c := range []struct {
		args string
		code int
		says string
	}{
		{"--retire sh*:2", 0, "Wrote"},
		{"--retire pair:*", 2, "pair version 3 would be retired, but is the subject's last writable version"},
		{"--retire pair:* --retire pair:3", 0, "Wrote"},
		{"--retire sh*:3", 2, "the bundle declares that batch writes it"},
		{"--retire shoq*:1", 2, "no subject that matches"},
		{"--retire-from " + story.File(t, folder, "last", "lone:2\n"), 2, "last writable version"},
		{"--retire-from " + story.File(t, folder, "glob", "sh*:2\n"), 2, `no version 2 of subject "sh*"`},
		{"--retire-from " + story.File(t, folder, "bad", "pair:2\n\npair\n"), 2, `line 3: "pair" is not SUBJECT:VERSION`},
		{"--retire-from -", 2, "names no version"},
	} {
		story.Expect(t, c.code, story.Args(strings.Fields(c.args), "bundle", "reissue", bundle[1], "--trust", bundle[3], "--key", keys.Private, "--out", filepath.Join(folder, "next.tar.gz")), c.says)
	}
}

func TestUnusedListsNothingInDoubt(t *testing.T) {
	t.Parallel()
	registry := registrytest.Start(t, registrytest.Options{})
	registry.Register("orders", harness.Record("Old"))
	registry.Register("orders", harness.Record("New"))
	unused := func(uses ...metrics.Use) harness.Result {
		return harness.Run(t, "usage", "--unused", "--upstream", registry.URL, "--sidecar", adminWith(t, uses...))
	}
	harness.Expect(t, "the list", unused(reading("orders", 2)).Exits(t, 0, "A registry does not show what is active").Stdout, "orders:1\n")
	harness.Expect(t, "the list in doubt", unused(reading("orders", 2), metrics.Use{Subject: "__overflow__"}).Exits(t, 1, "more uses than it can list").Stdout, "")
}

func TestUsageOfManySubjectsIsShort(t *testing.T) {
	t.Parallel()
	uses := []metrics.Use{{Subject: "topic-029-value", Version: 4, Via: "register"}, reading("gone-value", 1)}
	for i := range 15 {
		uses = append(uses, reading(fmt.Sprintf("topic-%03d-value", i), 3))
	}
	args := story.Args(story.Build(t, story.Many(30)), "usage", "--sidecar=app="+adminWith(t, uses...))
	output := story.Expect(t, 0, args,
		"Needs care: topic-029-value version 4 is written by app, but may not be (candidate). gone-value version 1 is used by app, but the bundles or the registry lack it.",
		"121 versions of 31 subjects: 17 in use, 45 declared, 31 unused and 28 unknown.",
		"topic-000-value team-00 3 1 and 4 app, consumer-00 and producer-00", "And 7 other subjects in use", "No sidecar reports any use of 14 subjects")
	if !strings.HasPrefix(output, "Needs care") || strings.Count(output, "\n") > 30 {
		t.Errorf("it is long, or does not start with what needs care:\n%s", output)
	}
	harness.Expect(t, "the tables of --all", strings.Count(story.Expect(t, 0, append(args, "--all")), "LAST SEEN"), 31)
	harness.Expect(t, "the subjects of --json", strings.Count(story.Expect(t, 0, append(args, "--json")), `"versions"`), 31)
}
