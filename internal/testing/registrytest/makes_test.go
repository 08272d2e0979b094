package registrytest_test

import (
	"strconv"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

func TestManners(t *testing.T) {
	const names = "@keys"
	for brand, steps := range map[registrytest.Make][]step{
		registrytest.Cloud: {
			{"GET /schemas/ids/1", "", names, `["schema"]`},
			{"POST /subjects/money/versions", body(money), names, `["id"]`},
		},
		registrytest.Confluent7: {
			{"POST /subjects/m/versions", `{"schema":"\"int\"","metadata":{"properties":{"a":"b"}}}`, names, `["version","id","metadata","schema"]`},
			{"POST /subjects/m/versions", `{"schema":"\"int\"","metadata":{"properties":{"a":"b"}}}`, names, `["id"]`},
			{"POST /subjects/m/versions", `{"schema":"\"long\""}`, names, `["version","id","metadata","schema"]`},
			{"GET /associations/resources/-/a", "", "error_code", "404"},
		},
		registrytest.Karapace: {
			{"POST /subjects/orders", body(order), "[id,references]", "[2]"},
			{"POST /subjects/orders", "{}", "message.#", "1"},
			{"GET /schemas/ids/1/subjects", "", "@this", "Not Found"},
		},
		registrytest.Apicurio: {
			{"POST /subjects/point", body(point), "[id,schemaType]", "[3]"},
			{"GET /contexts", "", "@this", `[":.:"]`},
			{"GET /subjects/long/versions?offset=499", "", "@this", "[500]"},
			{"GET /subjects/long/versions/latest", "", "version", "501"},
			{"DELETE /subjects/point", "", "@this", "[1]"},
			{"GET /subjects/point/versions/1?deleted=true", "", "error_code", "40401"},
			{"GET /subjects/money/metadata?key=a&value=b", "", "@this", ""},
		},
		registrytest.Redpanda: {
			{"GET /schemas/ids/1?subject=:.eu:stock", "", "schema", `"int"`},
			{"GET /contexts/.eu/schemas/ids/1", "", "error_code", "404"},
			{"GET /schemas/ids/2?format=resolved", "", "error_code", "501"},
		},
		registrytest.AxonOps: {
			{"GET /schemas/ids/3?subject=:.eu:stock", "", "schemaType", "PROTOBUF"},
			{"GET /contexts/.eu/schemas/ids/1", "", "schema", `"int"`},
			{"GET /contexts/.eu/subjects/stock/versions/1", "", "[subject,metadata.properties]", `["stock",{"confluent:version":"1"}]`},
			{"GET /subjects/stock/versions/1", "", "error_code", "40401"},
			{"POST /contexts/.eu/subjects/twin/versions", `{"schema":"\"int\"","metadata":{"properties":{"a":"b"}}}`, "id", "1"},
		},
	} {
		t.Run(brand.String(), func(t *testing.T) {
			r := registrytest.Start(t, registrytest.Options{Make: brand})
			r.Register("money", money)
			r.Register("orders", order)
			r.Register("point", point)
			r.Register(":.eu:stock", schema.Definition{Text: `"int"`})
			for i := range 501 {
				r.Import(schema.Version{Subject: "long", Definition: schema.Definition{Text: strconv.Itoa(i)}})
			}
			walk(t, r, steps)
		})
	}
}

func TestCloudGivesMoreToThoseWhoAsk(t *testing.T) {
	r := registrytest.Start(t, registrytest.Options{Make: registrytest.Cloud})
	guid := r.Register("money", money).GUID
	answer := harness.NewClient(t, r.URL).Do("GET", "/schemas/ids/1", "", registrytest.AcceptUnknown, "true")
	harness.Contains(t, answer.Body, `"subject":"money"`, guid, `"ts":`)
}

func TestOneofsArePrintedLast(t *testing.T) {
	r := registrytest.Start(t, registrytest.Options{})
	id := func(fields string) int {
		return r.Register("m", schema.Definition{Type: schema.Protobuf, Text: `syntax = "proto3"; message M { int32 a = 1; ` + fields + " }"}).ID
	}
	harness.Expect(t, "the ID", id("oneof o { int32 b = 2; } int32 c = 3;"), id("int32 c = 3; oneof o { int32 b = 2; }"))
}

func TestKeys(t *testing.T) {
	const keks = " /dek-registry/v1/keks"
	walk(t, registrytest.Start(t, registrytest.Options{}), []step{
		{"GET" + keks + "/k", "", "error_code", "40470"},
		{"POST" + keks, `{"name":"k","kmsType":"local-kms","kmsKeyId":"a"}`, "shared", "false"},
		{"POST" + keks, `{"name":"k","kmsType":"local-kms","kmsKeyId":"a"}`, "error_code", "40971"},
		{"POST" + keks + "/k/deks", `{"subject":"s"}`, "error_code", "42271"},
		{"POST" + keks + "/k/deks", `{"subject":"s","encryptedKeyMaterial":"AA=="}`, "[version,keyMaterial]", "[1]"},
		{"POST" + keks + "/k/deks/s", `{"version":2,"encryptedKeyMaterial":"AQ=="}`, "algorithm", "AES256_GCM"},
		{"POST /contexts/.eu/dek-registry/v1/keks/k/deks/s", `{"encryptedKeyMaterial":"Ag=="}`, "subject", ":.eu:s"},
		{"GET" + keks + "/k/deks", "", "@this", `[":.eu:s","s"]`},
		{"GET" + keks + "/k/deks/s", "", "version", "1"},
		{"GET" + keks + "/k/deks/s?algorithm=AES256_SIV", "", "error_code", "40470"},
		{"DELETE" + keks + "/k/deks/s/versions/2?permanent=true", "", "error_code", "40471"},
		{"DELETE" + keks + "/k/deks/s/versions/2", "", "@this", ""},
		{"GET" + keks + "/k/deks/s/versions/latest", "", "version", "1"},
		{"GET" + keks + "/k/deks/s/versions/-1?deleted=true", "", "[version,deleted]", "[2,true]"},
		{"DELETE" + keks + "/k", "", "error_code", "42272"},
		{"POST" + keks, `{"name":"open","kmsType":"local-kms","kmsKeyId":"b","shared":true}`, "shared", "true"},
		{"POST" + keks + "/open/deks/s", `{}`, "@keys", `["kekName","subject","version","algorithm","encryptedKeyMaterial","keyMaterial","ts"]`},
	})
}

func TestAssociationsOfSeveralClusters(t *testing.T) {
	r := registrytest.Start(t, registrytest.Options{})
	r.Register(":.eu:money", money)
	r.AssociateIn("east", "sales", "value", "a")
	const west = `{"resourceName":"sales","resourceNamespace":"west","resourceId":"1","associations":[{"subject":"money"}]}`
	walk(t, r, []step{
		{"POST /associations", west, "error_code", "40907"},
		{"POST /contexts/.eu/associations", west, "associations.#.subject", `[":.eu:money"]`},
		{"GET /associations/resources/-/sales", "", "#.subject", `["a",":.eu:money"]`},
		{"GET /contexts/.eu/associations/resources/east/sales", "", "#.subject", `["a"]`},
		{"GET /associations/resources/north/sales", "", "@this", `[]`},
	})
}
