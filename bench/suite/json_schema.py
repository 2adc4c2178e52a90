"""The JSON Schema of suites."""

from typing import Any

from bench.components.registry import ENTRY_KINDS, Registry
from bench.suite.models import Suite


def build_suite_schema(registry: Registry) -> dict[str, Any]:
    """Return the JSON Schema of suites, with shorthand forms and the registered names."""
    schema = Suite.model_json_schema()
    definitions = schema["$defs"]
    for kind in ENTRY_KINDS:
        names = sorted(entry.cls.name for entry in registry.list_entries(kind))
        # Local plugins and dotted names are valid too, so the enum serves only for completion.
        use_schema = {"anyOf": [{"enum": names}, {"type": "string"}]}
        entry = definitions[f"{kind.capitalize()}Entry"]
        entry["properties"]["use"] = use_schema
        list_schema = schema["properties"][f"{kind}s"]
        list_schema["items"] = {"anyOf": [use_schema, list_schema["items"]]}
    chain_schema = definitions["AugmenterEntry"]["properties"]["chain"]
    chain_schema["items"] = schema["properties"]["augmenters"]["items"]
    # A suite with `extends` has no other required key.
    schema["anyOf"] = [{"required": schema.pop("required")}, {"required": ["extends"]}]
    selection = definitions["Selection"]
    definitions["Selection"] = {"anyOf": [selection["properties"]["direction"], selection]}
    for section in (schema, *definitions.values()):
        for name, setting in section.get("properties", {}).items():
            if setting.get("type") == "array":
                annotations = {
                    key: setting[key] for key in ("description", "default") if key in setting
                }
                section["properties"][name] = {"anyOf": [setting, setting["items"]], **annotations}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
