//go:build external

package registry_test

import "github.com/schemacar/schemacar/internal/testing/registrytest"

const afterAnotherRoute = "down, after .*"

// gaps do not fail a run against the models, so that any new difference stands out. Against a real registry they fail it.
var gaps = map[registrytest.Make][]gap{
	registrytest.Confluent7: {{`GET /schemas/ids/\{id\}/(subjects|versions): 503 for what should be held`, "down, bundled and cached"}},
	registrytest.Cloud:      {{`GET .*: lacks deleted, lacks ts`, "down, after POST .* without the header"}},
	registrytest.Apicurio: {
		{`GET .*/referencedby: 503 for what should be held`, "down, from .*|down, bundled and cached"},
		{`GET /subjects/\{S\}/versions/\{N\}: status 200 in place of 404`, "down, from .*|down, bundled and cached|down, after POST .*"},
		{`a false alarm in the log: a version that was served is deleted in the registry`, ".*"},
	},
	registrytest.Redpanda: {
		{`GET /schemas/ids/\{id\}: (adds ruleSet, )?adds schemaType`, afterAnotherRoute},
		{`GET /subjects/\{S\}/versions/\{N\}: lacks deleted`, "up, in reverse|down, after POST .*"},
	},
	registrytest.AxonOps: {
		{`GET .*/ids/\{id\}: (adds|another) metadata`, afterAnotherRoute},
		{`GET /subjects/\{S\}/metadata: another metadata`, "down, bundled|down, pinned"},
		{`GET /schemas/ids/\{id\}/(subjects|versions): another body`, "down, bundled.*"},
	},
}
