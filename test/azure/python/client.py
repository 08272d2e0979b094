"""Reads a job from each line of stdin, does it with a new client, and writes its outcome. sdk_test.go defines both, and fills in CONNECT."""

import base64
import json
import sys
import time

from azure.core.credentials import AccessToken
from azure.core.exceptions import AzureError
from azure.schemaregistry import SchemaRegistryClient
from azure.schemaregistry.encoder.avroencoder import AvroEncoder


class Credential:
    def get_token(self, *scopes, **options):
        return AccessToken("token-of-the-application", int(time.time()) + 3600)


def run(job, credential):
    # CONNECT
    encoder = AvroEncoder(client=client, group_name=job["group"], auto_register=job["action"] == "register")
    if job["action"] == "consume":
        return {"order": encoder.decode({"content": base64.b64decode(job["data"]), "content_type": job["contentType"]})["id"]}
    if job["action"] == "version":
        found = client.get_schema(group_name=job["group"], name=job["name"], version=job["version"])
        return {"id": found.properties.id, "schema": found.definition, "format": found.properties.format.value.lower()}
    message = encoder.encode({"id": job["order"]}, schema=job["schema"])
    return {"data": base64.b64encode(message["content"]).decode(), "contentType": message["content_type"]}


for line in sys.stdin:
    try:
        outcome = run(json.loads(line), Credential())
    except AzureError as error:
        outcome = {"status": getattr(error, "status_code", None), "code": getattr(getattr(error, "error", None), "code", None), "error": str(error)}
    print(json.dumps(outcome), flush=True)
