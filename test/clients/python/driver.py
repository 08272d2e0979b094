"""Reads a job from each line of stdin and writes its outcome. scenario_test.go defines both."""

import json
import sys
from base64 import b64decode, b64encode

from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

HEADER = "__value_schema_id"


def order_class(descriptors):
    """Does what a _pb2 module does."""
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(b64decode(descriptors)).file:
        pool.AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.Order"))


def feature_conf(job):
    conf = {}
    if "metadata" in job:
        conf["use.latest.with.metadata"] = job["metadata"]
    if "kafkaCluster" in job:
        conf["subject.name.strategy.conf"] = {"subject.name.strategy.kafka.cluster.id": job["kafkaCluster"]}
    return conf


def client_conf(job):
    conf = {"url": job["url"], "max.retries": 0}
    if "logicalCluster" in job:
        conf |= {
            "bearer.auth.credentials.source": "STATIC_TOKEN",
            "bearer.auth.token": "token",
            "bearer.auth.logical.cluster": job["logicalCluster"],
            "bearer.auth.identity.pool.id": "pool",
        }
    return conf


def consume(job, client):
    message = job["message"]
    headers = [(HEADER, b64decode(message["header"]))] if message["header"] else []
    arguments = b64decode(message["value"]), SerializationContext(job["topic"], MessageField.VALUE, headers)
    match job["schema"]["schemaType"]:
        case "AVRO":
            return AvroDeserializer(client, conf=feature_conf(job))(*arguments)
        case "JSON":
            return JSONDeserializer(None, schema_registry_client=client)(*arguments)
    return json_format.MessageToDict(ProtobufDeserializer(order_class(job["descriptors"]), None, client)(*arguments))


def produce(job, client):
    conf = {"auto.register.schemas": False} | feature_conf(job) | {
        "auto-register": {"auto.register.schemas": True},
        "normalize": {"auto.register.schemas": True, "normalize.schemas": True},
        "lookup": {},
        "use-latest": {"use.latest.version": True},
        "use-metadata": {},
        "use-id": {"use.schema.id": job["id"]},
        "guid-header": {"use.latest.version": True, "schema.id.serializer": header_schema_id_serializer},
    }[job["mode"]]
    own, order = job["schema"], job["order"]
    schema = Schema(own["schema"], own["schemaType"], [SchemaReference(**r) for r in own.get("references", [])])
    match own["schemaType"]:
        case "AVRO":
            serializer = AvroSerializer(client, schema, conf=conf)
        case "JSON":
            serializer = JSONSerializer(schema, client, conf=conf)
        case _:
            order = order_class(job["descriptors"])(**order)
            serializer = ProtobufSerializer(type(order), client, conf)
    headers = {}
    value = serializer(order, SerializationContext(job["topic"], MessageField.VALUE, headers))
    return {"value": b64encode(value).decode(), "header": b64encode(headers.get(HEADER, b"")).decode()}


for line in sys.stdin:
    job = json.loads(line)
    try:
        with SchemaRegistryClient(client_conf(job)) as client:
            if job["mode"].startswith("consume"):
                outcome = {"order": consume(job, client)}
            else:
                outcome = {"message": produce(job, client)}
    except Exception as error:
        outcome = {"error": repr(error)}
    print(json.dumps(outcome), flush=True)
