package registrytest

import (
	"slices"
	"strings"
)

// A Make is the product whose manner the model takes.
type Make int

// The makes. The table of manners says which release each one stands for.
const (
	Confluent8 Make = iota
	Cloud
	Confluent7
	Karapace
	Apicurio
	Redpanda
	AxonOps
)

// Makes lists every make.
func Makes() (all []Make) {
	for i := range manners {
		all = append(all, Make(i))
	}
	return all
}

func (m Make) String() string { return manners[m].name }

// AcceptUnknown is the header by which a caller asks Cloud for the newer members.
const AcceptUnknown = "Confluent-Accept-Unknown-Properties"

// A manner is how a make differs from Confluent 8.
type manner struct {
	name string
	shapes
	strict *shapes  // in their place, for a caller that does not send AcceptUnknown
	lacks  []string // patterns of routes; one that ends in a slash stands for all below it too

	noRoute *rawRefusal // the answer on a route that it lacks, if that is not Confluent's

	noContexts     bool   // ":.a:b" is a name like any other
	noContextPaths bool   // no path may start with /contexts/C
	contextsApart  bool   // no read or list goes beyond one context, and answers name the bare subject
	contextList    string // a fixed answer to /contexts
	ignoresHint    bool   // ?subject= has no bearing on a read by ID
	filtersHolders bool   // ?subject= leaves only that subject among an ID's holders

	keepsEscapes   bool // in a path that has %2F or %2B, no escape is undone
	noPaging       bool // offset and limit are ignored
	noPrefixes     bool // subjectPrefix is ignored
	listedVersions int  // how many of a subject's oldest versions it lists, or 0 for all
	hidesDeleted   bool // a subject with no live version gives 40401 by number, even with deleted=true
	listsDeleted   bool // /schemas has the soft-deleted versions too
	listsPlain     bool // /schemas leaves out metadata and rules
	liveReferees   bool // referencedby of a soft-deleted version gives 404

	dropsMetadata, dropsRules bool // it takes them, and stores a version without them
	stampsVersion             bool // by number and in a lookup, the metadata has confluent:version
	twinsShareID              bool // metadata and rules are no part of what an ID stands for
	emptyMetadata             bool // /subjects/S/metadata gives 204
	noAliases                 bool // a config's alias has no effect
	configsFallBack           bool // a subject with no config has the global one

	refusesFormats   []string // these give 501
	formatsByID      bool     // format counts only by ID, and gives 500 for a schema with references, as does Protobuf's bare text
	noJSONReferences bool
	plainKeys        bool // a key has no empty kmsProps, and its version cannot be -1
	listsFaults      bool // the message for a body that it cannot take is a list
}

// shapes are the members of the answers that hold a schema.
type shapes struct {
	ofID, ofGUID, ofNumber, ofLookup shape
	// A registration's answer, and if it differs, that for a new version with metadata or rules.
	registered, completed shape
}

const (
	definition shape = " schemaType references metadata ruleSet schema "
	plain      shape = " schemaType references schema "
	// As definition, but with a schemaType for Avro too.
	typed shape = ` schemaType="AVRO" references metadata ruleSet schema `
)

var (
	confluent8 = shapes{
		ofID:       "subject version guid" + typed + "maxId ts deleted=false x-model",
		ofGUID:     "guid" + typed + "ts deleted=false x-model",
		ofNumber:   "subject version id guid" + typed + "ts deleted=false x-model",
		ofLookup:   "subject version id guid" + typed + "ts deleted x-model",
		registered: "id version guid" + typed + "x-model",
	}
	confluent7 = shapes{
		ofID:       definition + "maxId",
		ofGUID:     definition,
		ofNumber:   "subject version id" + definition,
		ofLookup:   "subject version id" + definition,
		registered: "id", completed: "version id" + definition,
	}
)

const guids, associations, keys, byMetadata = "/schemas/guids/", "/associations/", "/dek-registry/", "/subjects/*/metadata"

var manners = [...]manner{
	Confluent8: {name: "Confluent8", shapes: confluent8}, // 8.3
	Cloud:      {name: "Cloud", shapes: confluent8, strict: &confluent7},
	Confluent7: {name: "Confluent7", shapes: confluent7, lacks: []string{guids, associations}}, // 7.9
	Karapace: { // 6.2
		name: "Karapace",
		shapes: shapes{
			ofID:       plain + "maxId x-model",
			ofNumber:   "subject version id" + plain + "x-model",
			ofLookup:   "subject version id schemaType schema x-model",
			registered: "id",
		},
		lacks:      []string{guids, associations, keys, byMetadata, "/contexts", "/v1/", "/schemas/ids/*/schema", "/schemas/ids/*/subjects"},
		noRoute:    &rawRefusal{404, `"Not Found"`},
		noContexts: true, ignoresHint: true, noPaging: true, noPrefixes: true, listsDeleted: true, liveReferees: true, dropsMetadata: true, dropsRules: true,
		noAliases: true, formatsByID: true, noJSONReferences: true, listsFaults: true,
	},
	Apicurio: { // 3.3
		name: "Apicurio",
		shapes: shapes{
			ofID:       plain + "x-model",
			ofNumber:   "subject version id" + plain + "x-model",
			ofLookup:   "subject version id references schema x-model",
			registered: "id",
		},
		lacks:      []string{guids, associations, keys, "/v1/"},
		noRoute:    &rawRefusal{404, ""},
		noContexts: true, contextList: `[":.:"]`, ignoresHint: true, listedVersions: 500, hidesDeleted: true,
		dropsMetadata: true, dropsRules: true, emptyMetadata: true, noAliases: true, configsFallBack: true,
	},
	Redpanda: { // 26.1
		name: "Redpanda",
		shapes: shapes{
			ofID:       "schemaType schema references metadata x-model",
			ofNumber:   "subject version id" + typed + "deleted=false x-model",
			ofLookup:   "subject version id" + typed + "x-model",
			registered: "id version" + typed,
		},
		lacks:          []string{guids, associations, keys, byMetadata, "/schemas", "/v1/"},
		noContextPaths: true, noPaging: true, refusesFormats: []string{"resolved", "ignore_extensions"},
	},
	AxonOps: { // of April 2026
		name: "AxonOps",
		shapes: shapes{
			ofID:       typed + "maxId x-model",
			ofNumber:   "subject version id" + typed + "x-model",
			ofLookup:   "subject version id" + typed + "x-model",
			registered: "id",
		},
		lacks:         []string{guids, associations},
		contextsApart: true, ignoresHint: true, filtersHolders: true, liveReferees: true, keepsEscapes: true,
		listsPlain: true, stampsVersion: true, twinsShareID: true, noAliases: true, plainKeys: true,
	},
}

// manner is that of the make, less the features that the options take away.
func (o Options) manner() manner {
	m := manners[o.Make]
	m.noContexts, m.noPaging = m.noContexts || o.NoContexts, m.noPaging || o.NoPaging
	m.dropsRules = m.dropsRules || o.NoRules
	m.lacks = append([]string{}, m.lacks...)
	if o.NoGUIDs {
		m.lacks = append(m.lacks, guids)
	}
	if o.NoAssociations {
		m.lacks = append(m.lacks, associations)
	}
	if o.NoContexts {
		m.lacks = append(m.lacks, "/contexts")
	}
	return m
}

func (m manner) has(route string) bool {
	return !slices.ContainsFunc(m.lacks, func(lacked string) bool {
		return route == lacked || strings.HasSuffix(lacked, "/") && strings.HasPrefix(route+"/", lacked)
	})
}
