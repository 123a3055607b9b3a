"""The fields of a security context that Pod Security judges."""

import msgspec


class _Wire(msgspec.Struct, frozen=True, gc=False, rename="camel"):
    pass


class Named(_Wire, frozen=True):
    name: str = ""


class Profile(_Wire, frozen=True):
    type: str = ""


class Capabilities(_Wire, frozen=True):
    add: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()


class SeLinuxOptions(_Wire, frozen=True):
    user: str = ""
    role: str = ""
    type: str = ""


class WindowsOptions(_Wire, frozen=True):
    host_process: bool = False


class SecurityContext(_Wire, frozen=True):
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
