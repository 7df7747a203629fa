"""Tools from OpenAPI documents."""

import json

import pytest

from tests.support import running
from tests.tools.connectors.shop import KEY, declared, shop_api
from toolrouter import Visitor
from toolrouter.errors import SettingsError
from toolrouter.events import Call
from toolrouter.question import Question

DOCUMENT_3_0 = """
openapi: 3.0.3
servers: [{url: "http://127.0.0.1:{port}/v1", variables: {port: {default: 1}}}]
paths:
  /trees/{id}:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: trees.find
      summary: Find a tree
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Tree"}}}}
components:
  parameters:
    Id: {name: id, in: path, schema: {type: integer, minimum: 0, exclusiveMinimum: true}}
  schemas:
    Tree:
      allOf:
        - {type: object, required: [made, kind], properties: {made: {readOnly: true}, kind: {}}}
        - properties:
            since: {type: string, default: 2031-01-02, nullable: true}
            parent: {$ref: "#/components/schemas/Tree"}
"""
TREES = '[openapi.trees]\nspec = "api.yaml"\noperations."trees.find".writes = false\n'
TREES += 'operations."trees.find".fields = ["kind"]\n'


@pytest.mark.anyio
async def test_document_of_a_fastapi_application(tmp_path):
    with running(shop_api()) as api:
        toml = f"""
        [openapi.shop]
        spec = "{api}/openapi.json"
        headers = {{ X-Key = "{KEY}", X-Customer = "{{visitor.id}}" }}
        fixed = {{ customer = "{{visitor.id}}" }}
        operations.get_order.fields = ["item"]
        operations.cancel_order = {{}}
        operations."PUT /api/customers/{{customer}}/delivery".name = "deliver"
        operations."PUT /api/customers/{{customer}}/delivery".fields = ["*"]
        """
        async with declared(tmp_path, toml) as service:
            tools, ann = service.registry.tools, Question("", visitor=Visitor("ann"))
            order = await service.registry.run(Call("get_order", {"number": 1042}), ann)
            args = {"customer": "bo", "address": {"street": "Mill Lane", "floor": "2"}}
            change = await service.registry.run(Call("deliver", args), ann, approved=True)
    writes = {name: tool.writes for name, tool in tools.items() if name != "kb_search"}
    assert writes == {"get_order": False, "cancel_order": True, "deliver": True}
    assert list(tools["deliver"].parameters["properties"]) == ["address", "speed"]
    assert order.result.text == "item: teapot"
    assert change.result.text == (
        "customer: ann; address street: Mill Lane; address floor: 2; speed: slow"
    )


def test_yaml_of_version_3_0(tmp_path):
    (tmp_path / "api.yaml").write_text(DOCUMENT_3_0, encoding="utf-8-sig", newline="\r\n")
    tool = declared(tmp_path, TREES).registry.tools["trees_find"]
    properties = tool.parameters["properties"]
    assert (tool.writes, tool.description) == (False, "Find a tree")
    assert list(properties) == ["id", "kind", "since", "parent"]
    assert tool.parameters["required"] == ["id", "kind"]
    assert properties["id"] == {"type": "integer", "exclusiveMinimum": 0}
    assert properties["since"]["default"] == "2031-01-02"


BROKEN = {
    "no file": (None, "trees.spec", "Cannot read api.yaml"),
    "not YAML": ("a: [", "trees.spec", "Cannot read api.yaml"),
    "Swagger": (json.dumps({"swagger": "2.0"}), "trees.spec", "Convert it"),
    "empty": (" ", "trees.spec", "is empty"),
    "a bad type": (DOCUMENT_3_0.replace("integer", "int"), "trees.spec", "api.yaml, `id.type`"),
    "malformed": ("openapi: 3.1.0\npaths: [1]", "trees.spec", "validator"),
    "no operation": (
        DOCUMENT_3_0.replace("trees.find", "trees.found"),
        "operations",
        "`trees.found`",
    ),
    "no server": (DOCUMENT_3_0.replace("servers", "x-servers"), "trees.url", "Set `url`"),
    "outside reference": (
        DOCUMENT_3_0.replace('"#/components/p', '"b.yaml#/p'),
        "trees.spec",
        "Bundle",
    ),
    "a header": (
        DOCUMENT_3_0.replace("in: path", "in: header, required: true"),
        "headers",
        "Add it",
    ),
    "an upload": (DOCUMENT_3_0.replace("application/json", "image/png"), "requestBody", "Python"),
}


@pytest.mark.parametrize(("document", "key", "remedy"), BROKEN.values(), ids=BROKEN)
def test_broken_document_stops_start_up(tmp_path, document, key, remedy):
    if document:
        (tmp_path / "api.yaml").write_text(document)
    with pytest.raises(SettingsError) as caught:
        declared(tmp_path, TREES)
    assert all(part in str(caught.value) for part in ("shop.toml", key, remedy)), caught.value


def test_fixed_key_that_no_operation_has_stops_start_up(tmp_path):
    (tmp_path / "api.yaml").write_text(DOCUMENT_3_0)
    with pytest.raises(SettingsError, match=r"(?s)trees\.fixed\.knd.*`kind`"):
        declared(tmp_path, TREES + 'fixed.knd = "{visitor.id}"')
