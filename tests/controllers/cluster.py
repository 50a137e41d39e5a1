"""The test cluster's API server, and a journal of everything that its watches deliver."""

import collections
import http.client
import json
import ssl
import subprocess
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# The node's address, on a bridge that is connected to nothing.
NODE_ADDRESS = "192.0.2.1"


class Failure(Exception):
    """A scenario did not go as it must."""


def dig(value: Any, *keys: str | int) -> Any:
    """The value at a path, or None if any step is absent."""
    for key in keys:
        try:
            value = value[key]
        except (KeyError, IndexError, TypeError):
            return None
    return value


def condition(obj: Json | None, kind: str) -> Json:
    """The object's condition of that type, or an empty one."""
    return next((found for found in dig(obj, "status", "conditions") or [] if found["type"] == kind), {})


def run(*command: str | Path, stdin: str = "", check: bool = True) -> str:
    """Runs a program, and returns all that it printed."""
    done = subprocess.run(
        command, input=stdin, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False
    )
    if check and done.returncode:
        raise Failure(f"{' '.join(map(str, command))}: {done.stdout}")
    return done.stdout


class Api:
    """The API server, as its administrator. A call costs far less than starting kubectl."""

    def __init__(self, folder: Path) -> None:
        self.tls = ssl.create_default_context(cafile=folder / "pki/apiserver.crt")
        self.token = (folder / "tokens.csv").read_text().split(",")[0]

    def open(self, method: str, path: str, body: Json | None = None) -> http.client.HTTPResponse:
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": content_type}
        connection = http.client.HTTPSConnection("127.0.0.1", context=self.tls)
        connection.request(method, path, None if body is None else json.dumps(body), headers)
        response = connection.getresponse()
        # The API server asks for this while it fills its cache of a new kind.
        if method == "GET" and response.status == 429:
            time.sleep(int(response.headers.get("Retry-After", 1)))
            return self.open(method, path)
        if response.status >= 300:
            raise Failure(f"{method} {path}: {response.status} {response.read().decode()}")
        return response

    def call(self, method: str, path: str, body: Json | None = None) -> Json:
        with self.open(method, path, body) as response:
            answer: Json = json.load(response)
        return answer


@dataclass(frozen=True)
class Change:
    """One watch event, with the time of its arrival."""

    at: float
    type: str
    object: Json

    @property
    def name(self) -> str:
        return str(self.object["metadata"]["name"])

    @property
    def uid(self) -> str:
        return str(self.object["metadata"]["uid"])


class Journal:
    """Every change to the watched resources, by namespace. With it, "never" means at no moment, not at no poll."""

    def __init__(self, api: Api, resources: list[str]) -> None:
        self.changes: dict[str, list[Change]] = collections.defaultdict(list)
        self.broken: str | None = None
        self.homes: dict[str, str] = {}
        for resource in resources:
            threading.Thread(target=self.follow, args=(api, resource), daemon=True).start()

    def follow(self, api: Api, resource: str) -> None:
        version = "0"
        try:
            while True:
                for line in api.open("GET", f"{resource}?watch=true&resourceVersion={version}"):
                    event = json.loads(line)
                    if event["type"] == "ERROR":
                        raise Failure(event["object"]["message"])
                    version = event["object"]["metadata"]["resourceVersion"]
                    event["object"]["metadata"].pop("managedFields", None)
                    change = Change(time.time(), event["type"], event["object"])
                    self.changes[self.home(change)].append(change)
        except (Failure, OSError, http.client.HTTPException) as error:
            self.broken = f"the watch of {resource} ended: {error}"

    def home(self, change: Change) -> str:
        """ARC's listeners run beside its controller. They and their Events are filed with their scale set."""
        metadata = change.object["metadata"]
        if pool_namespace := dig(metadata, "labels", "actions.github.com/scale-set-namespace"):
            self.homes[change.uid] = pool_namespace
        own: str = metadata.get("namespace", "")
        return self.homes.get(dig(change.object, "involvedObject", "uid") or change.uid, own)
