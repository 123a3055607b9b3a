"""Which of the Pod Security Standards a pod template breaks, as of Kubernetes 1.34."""

from collections.abc import Iterator

from clusters.kube import wire
from clusters.kube.observation import Breach
from clusters.kube.wire_security import SeLinuxOptions

BASELINE, RESTRICTED = "baseline", "restricted"

_BASELINE_CAPABILITIES = {
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE"),
    *("SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
}
_SELINUX_TYPES = ("", "container_t", "container_init_t", "container_kvm_t", "container_engine_t")
_CONFINED_PROFILES = ("RuntimeDefault", "Localhost")
_APPARMOR_ANNOTATION = "container.apparmor.security.beta.kubernetes.io/"
_SAFE_SYSCTLS = {
    "kernel.shm_rmid_forced",
    "net.ipv4.ip_local_port_range",
    "net.ipv4.ip_local_reserved_ports",
    "net.ipv4.ip_unprivileged_port_start",
    "net.ipv4.ping_group_range",
    "net.ipv4.tcp_fin_timeout",
    "net.ipv4.tcp_keepalive_intvl",
    "net.ipv4.tcp_keepalive_probes",
    "net.ipv4.tcp_keepalive_time",
    "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_syncookies",
    "net.ipv4.tcp_wmem",
}
_RESTRICTED_VOLUME_KEYS = {
    *("name", "configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image"),
    *("persistentVolumeClaim", "projected", "secret"),
}


def breaches_of(template: wire.Template) -> tuple[Breach, ...]:
    return (
        *(Breach(BASELINE, check) for check in _baseline(template)),
        *(Breach(RESTRICTED, check) for check in _restricted(template.spec)),
    )


def _containers(spec: wire.TemplateSpec) -> tuple[wire.TemplateContainer, ...]:
    return (*(spec.containers or ()), *spec.init_containers)


def _baseline(template: wire.Template) -> Iterator[str]:
    spec = template.spec
    containers = _containers(spec)
    contexts = [spec.security_context, *(each.security_context for each in containers)]
    ports = [port for container in containers for port in container.ports]
    annotated = [
        profile
        for key, profile in template.metadata.annotations.items()
        if key.startswith(_APPARMOR_ANNOTATION)
    ]
    if spec.host_network or spec.host_pid or spec.host_ipc:
        yield "host namespaces"
    if any(each.privileged for each in contexts):
        yield "privileged"
    if any("hostPath" in volume for volume in spec.volumes):
        yield "hostPath volumes"
    if any(port.host_port or spec.host_network for port in ports):
        yield "hostPort"
    if any(set(each.capabilities.add) - _BASELINE_CAPABILITIES for each in contexts):
        yield "non-default capabilities"
    if any(each.windows_options.host_process for each in contexts):
        yield "hostProcess"
    if any(each.app_armor_profile.type == "Unconfined" for each in contexts) or "unconfined" in annotated:
        yield "forbidden AppArmor profile"
    if any(_breaks_selinux(each.se_linux_options) for each in contexts):
        yield "seLinuxOptions"
    if any(each.proc_mount not in ("", "Default") for each in contexts):
        yield "procMount"
    if any(each.seccomp_profile.type == "Unconfined" for each in contexts):
        yield "seccompProfile"
    if any(sysctl.name not in _SAFE_SYSCTLS for sysctl in spec.security_context.sysctls):
        yield "forbidden sysctls"
    if any(map(_probes_a_host, containers)):
        yield "probe or lifecycle host"


def _breaks_selinux(options: SeLinuxOptions) -> bool:
    return bool(options.user or options.role) or options.type not in _SELINUX_TYPES


def _probes_a_host(container: wire.TemplateContainer) -> bool:
    probes = (container.liveness_probe, container.readiness_probe, container.startup_probe)
    handlers = (*probes, container.lifecycle.post_start, container.lifecycle.pre_stop)
    return any(handler.http_get.host or handler.tcp_socket.host for handler in handlers)


def _restricted(spec: wire.TemplateSpec) -> Iterator[str]:
    pod = spec.security_context
    contexts = [container.security_context for container in _containers(spec)]
    if any(volume.keys() - _RESTRICTED_VOLUME_KEYS - {"hostPath"} for volume in spec.volumes):
        yield "restricted volume types"
    says_root = any(each.run_as_non_root is False for each in (pod, *contexts))
    if says_root or not all(each.run_as_non_root or pod.run_as_non_root for each in contexts):
        yield "runAsNonRoot != true"
    if any(each.run_as_user == 0 for each in (pod, *contexts)):
        yield "runAsUser=0"
    if spec.os.name == "windows":
        return
    if any(each.allow_privilege_escalation is not False for each in contexts):
        yield "allowPrivilegeEscalation != false"
    capabilities = [each.capabilities for each in contexts]
    if any("ALL" not in each.drop or set(each.add) - {"NET_BIND_SERVICE"} for each in capabilities):
        yield "unrestricted capabilities"
    profiles = [each.seccomp_profile.type or pod.seccomp_profile.type for each in contexts]
    if any(profile not in _CONFINED_PROFILES for profile in profiles):
        yield "seccompProfile"
