"""A real kube-apiserver on etcd, with Argo's CRDs. It has no controllers and no kubelet, so no pod starts."""

import json
import subprocess
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.servers import free_port, program, serving
from tests.support import shared


@dataclass
class Cluster:
    folder: Path
    port: int

    def kubeconfig(self, token="admin"):
        server = {"server": f"https://127.0.0.1:{self.port}", "certificate-authority": f"{self.folder}/apiserver.crt"}
        config = {
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "foxhunt"}}],
            "current-context": "test",
        }
        (file := self.folder / f"{hash(token)}.kubeconfig").write_text(json.dumps(config))
        return str(file)

    def kubectl(self, *args, input=None, check=True):
        command = [program("kubectl"), "--kubeconfig", self.kubeconfig(), "--cache-dir", self.folder, *args]
        done = subprocess.run(command, input=input, capture_output=True, text=True, timeout=120)
        assert not (check and done.returncode), done.stderr
        return done

    def get(self, *args):
        return json.loads(self.kubectl("get", *args, "-o", "json").stdout)

    def as_account(self, name):
        return self.kubeconfig(self.kubectl("create", "token", name).stdout.strip())


@contextmanager
def api_server(folder):
    crds, (client, peer), cluster = shared("schemas/argo"), (free_port(), free_port()), Cluster(folder, free_port())
    subprocess.run(["openssl", "genrsa", "-out", folder / "accounts.key", "2048"], check=True, capture_output=True)
    (folder / "tokens.csv").write_text("admin,admin,1,system:masters\n")
    etcd = [program("etcd"), "--unsafe-no-fsync", f"--listen-peer-urls=http://127.0.0.1:{peer}"]
    etcd += [f"--{kind}-client-urls=http://127.0.0.1:{client}" for kind in ("listen", "advertise")]
    options = {
        "etcd-servers": f"http://127.0.0.1:{client}",
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",
        "secure-port": cluster.port,
        "cert-dir": folder,
        "token-auth-file": "tokens.csv",
        "authorization-mode": "RBAC",
        "service-account-issuer": "test",
        "service-account-key-file": "accounts.key",
        "service-account-signing-key-file": "accounts.key",
        "service-cluster-ip-range": "10.0.0.0/24",
    }
    command = [program("kube-apiserver"), *(f"--{name}={value}" for name, value in options.items())]
    with ExitStack() as stack:
        stack.enter_context(serving(etcd, client, folder))
        stack.enter_context(serving(command, cluster.port, folder))
        deadline = time.monotonic() + 120
        while cluster.kubectl("get", "--raw", "/readyz", check=False).returncode:
            assert time.monotonic() < deadline
            time.sleep(0.3)
        cluster.kubectl("create", *(f"--filename={file}" for file in crds.glob("*.yaml")))
        while cluster.kubectl("get", "workflows,workflowtemplates,cronworkflows", check=False).returncode:
            assert time.monotonic() < deadline
            time.sleep(0.3)
        yield cluster
