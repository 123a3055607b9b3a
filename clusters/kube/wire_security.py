"""The fields of a security context that Pod Security judges."""

from clusters.kube.wire_base import Wire


class Named(Wire, frozen=True):
    name: str = ""


class Profile(Wire, frozen=True):
    type: str = ""


class Capabilities(Wire, frozen=True):
    add: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()


class SeLinuxOptions(Wire, frozen=True):
    user: str = ""
    role: str = ""
    type: str = ""


class WindowsOptions(Wire, frozen=True):
    host_process: bool = False


class SecurityContext(Wire, frozen=True):
    """A pod's or a container's."""

    privileged: bool = False
    allow_privilege_escalation: bool | None = None
    read_only_root_filesystem: bool = False
    run_as_non_root: bool | None = None
    run_as_user: int | None = None
    proc_mount: str = ""
    capabilities: Capabilities = Capabilities()
    seccomp_profile: Profile = Profile()
    app_armor_profile: Profile = Profile()
    se_linux_options: SeLinuxOptions = SeLinuxOptions()
    windows_options: WindowsOptions = WindowsOptions()
    sysctls: tuple[Named, ...] = ()
