"""The nvidia-l4t-* packages of one release. They own its files and programs, so an upgrade changes both."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from jetprov.lab.boot_scripts import NVPMODEL_LINK, enable, late_init, link_if_absent, nvpower, unit
from jetprov.lab.cuda_driver import driver_files
from jetprov.lab.debs import COMMON, REPOSITORY, Deb, program
from jetprov.lab.onboard import state
from jetprov.lab.power_conf import FAN_CONF, power_conf
from jetprov.lab.profiles import Module, Release, VendorKernel
from jetprov.lab.sysfs import Sysfs

_EXTLINUX = "/boot/extlinux/extlinux.conf"
# Assumed, like the version of its package.
_UPGRADE_BUILT = "20220921103000"

_SELECT_PRIMARY_KERNEL = f"""[ -n "$2" ] || exit 0
cp {_EXTLINUX} {_EXTLINUX}.nv-update-extlinux-backup
sed -i 's/^DEFAULT .*/DEFAULT primary/' {_EXTLINUX}"""

# The first installation plays flashing. No package owns the copy. Two trees in the folder make no name.
_COPY_STOCK_TREE = """[ -n "$2" ] || install -D -m 644 {stock} {flashed}
cd /boot/dtb || exit 0
tree=$(echo *.dtb)
[ ! -f "/boot/${{tree#kernel_}}" ] || cp -f "/boot/${{tree#kernel_}}" "$tree\""""

_REFUSE_UNIFIED_AB = """if /usr/sbin/nvbootctrl is-unified-enabled >/dev/null 2>&1; then
    echo "This board has unified bootloader and rootfs A/B, and cannot be updated by packages."
    exit 1
fi"""

_UPDATE_ENGINE = """#!/bin/sh
[ "$1" = --verify ] || echo "$*" >>/var/log/nv_update_engine.log
"""

_CHECK_BOARD_NAME = """[ -n "$2" ] || exit 0
spec=$(awk '$1 == "TNSPEC" {print $2}' /etc/nv_boot_control.conf)
echo "$spec"
echo "Starting bootloader post-install procedure."
case $spec in
*-jetson-*) ;;
*)
    echo "ERROR. Procedure for bootloader update FAILED."
    echo "Cannot install package. Exiting..."
    exit 1
    ;;
esac"""


class Bsp:
    def __init__(self, module: Module, release: Release) -> None:
        self.module = module
        self.release = release
        self.major = release.major
        self.archive = "som" if self.major >= 38 else module.soc.replace("tegra", "t")
        self.version = f"{release.l4t}-{release.stamp}"
        self.libraries = f"usr/lib/aarch64-linux-gnu/{'nvidia' if self.major >= 36 else 'tegra'}"
        self.kernel_stamp = release.kernel_stamp or release.stamp
        self.kernel_version = f"{release.kernel}-tegra-{release.l4t}-{self.kernel_stamp}"
        tree = f"{module.soc}-p{module.tnspec[:4]}.dtb"
        self._stock_tree, self.flashed_tree = f"/boot/{tree}", f"/boot/dtb/kernel_{tree}"

    def packages(self) -> list[Deb]:
        """Core comes first: the others need it configured before they unpack."""
        return [self._core(), *self._userspace(), *self._power(), *self._boot()]

    def vendor_kernel(self, vendor: VendorKernel) -> Deb:
        entry = f"LABEL vendor\n\tLINUX {vendor.image}\n\tINITRD /boot/initrd\n\tAPPEND ${{cbootargs}}\n"
        return Deb(
            vendor.package,
            f"{self.release.kernel}-tegra-{self.release.l4t}-{vendor.built}",
            files={vendor.image: self._kernel_image(vendor.built)},
            postinst=f"grep -q '^LABEL vendor' {_EXTLINUX} || printf '{entry}' >> {_EXTLINUX}\n"
            f"sed -i 's/^DEFAULT .*/DEFAULT vendor/' {_EXTLINUX}",
        )

    def _deb(
        self,
        name: str,
        files: Mapping[str, str | bytes] | None = None,
        needs: Sequence[str] = (),
        postinst: str = "",
    ) -> Deb:
        relations = {"Pre-Depends": self._in_series("nvidia-l4t-core"), "Depends": list(needs)}
        return Deb(f"nvidia-l4t-{name}", self.version, self.archive, files or {}, relations, postinst)

    def _in_series(self, package: str, prefix: str = "") -> list[str]:
        """This ties a package to the minor release only, which is why holding core is no pin."""
        following = f"{self.major}.{int(self.release.series.split('.')[1]) + 1}"
        return [f"{package} (>> {prefix}{self.release.series}-0)", f"{package} (<< {prefix}{following}-0)"]

    def _same(self, *names: str) -> list[str]:
        return [f"nvidia-l4t-{name} (= {self.version})" for name in names]

    @property
    def _firmware_needs(self) -> list[str]:
        """Those of xusb-firmware. That the bootloader has the same is inferred from a vendor's repack."""
        return self._same("tools") + self._in_series("nvidia-l4t-init")

    def _core(self) -> Deb:
        release = self.release
        board = "generic" if self.major >= 36 else "t210ref" if self.archive == "t210" else "t186ref"
        text = (
            f"# R{self.major} (release), REVISION: {release.l4t.partition('.')[2]}, GCID: {release.gcid}, "
            f"BOARD: {board}, EABI: aarch64, DATE: {release.date}\n"
        )
        if self.major >= 36:
            text += "# KERNEL_VARIANT: oot\nTARGET_USERSPACE_LIB_DIR=nvidia\n"
            text += f"TARGET_USERSPACE_LIB_DIR_PATH={self.libraries}\n"
        if self.major == 38:
            text += "INSTALL_TYPE=\n"
        files = {"/etc/nv_tegra_release": text, "/etc/ld.so.conf.d/nvidia-tegra.conf": f"/{self.libraries}\n"}
        # Naming a package that does not exist makes dpkg-query list it, with no version.
        gone = [f"nvidia-l4t-ccp-{board}"]
        core = replace(self._deb("core", files), relations={"Conflicts": gone, "Replaces": gone})
        return replace(core, preinst=_REFUSE_UNIFIED_AB) if self.major == 32 else core

    def _userspace(self) -> Iterator[Deb]:
        sources = "".join(
            f"deb [trusted=yes] copy:{REPOSITORY}/{archive} {self.release.suite} main\n"
            for archive in (COMMON, self.archive)
        )
        yield self._deb("apt-source", {"/etc/apt/sources.list.d/nvidia-l4t-apt-source.list": sources})
        for name in ("3d-core", "camera", "configs", "firmware", "multimedia"):
            yield self._deb(name)
        yield self._init()
        sm = self.module.gpu.sm
        driver = driver_files(f"/{self.libraries}", self.release.cuda, sm, self.release.stamp)
        yield self._deb("cuda", driver, self._same("3d-core") if self.major == 32 else [], "ldconfig")
        if self.major in (34, 35):
            upgrade = driver_files("/usr/local/cuda-11.8/compat", "11.8", sm, _UPGRADE_BUILT)
            yield Deb("cuda-compat-11-8", "11.8.0-1", files=upgrade, installed=False)
        yield self._deb("gstreamer", needs=self._same("camera", "cuda", "multimedia"))
        payload = f'[ -z "$2" ] || /usr/sbin/nv_update_engine --install xusb {self.release.l4t}'
        yield self._deb("xusb-firmware", needs=self._firmware_needs, postinst=payload * (self.major == 32))
        yield replace(self._deb("jetson-multimedia-api"), archive=COMMON, installed=False)
        if self.major == 36:
            yield replace(self._deb("dla-compiler"), archive=COMMON)
        if self.major >= 36:
            yield Deb("nvidia-l4t-cudadebuggingsupport", f"{self.release.cuda.rpartition('.')[0]}-34622040.0")

    def _power(self) -> Iterator[Deb]:
        tools = {
            "/usr/bin/jetson_clocks": program(
                "jetson_clocks", major=self.major, lock_maxes_fan=self.release.lock_maxes_fan
            ),
            "/usr/sbin/nvbootctrl": program("nvbootctrl", major=self.major),
            "/usr/bin/tegrastats": program("tegrastats", major=self.major),
        }
        conf = f"/etc/nvpmodel/{self.module.conf}"
        needs = "nvpower.service" * (self.major > 32)
        files = {
            "/usr/sbin/nvpmodel": program("nvpmodel", major=self.major),
            conf: power_conf(Sysfs(self.module, self.major)),
            "/etc/systemd/nvpmodel.sh": f"#!/bin/sh\nexec /usr/sbin/nvpmodel -f {NVPMODEL_LINK}\n",
            **unit("nvpmodel", "/etc/systemd/nvpmodel.sh", After=needs, Requires=needs),
        }
        postinst = f"mkdir -p /var/lib/nvpmodel\n{link_if_absent(NVPMODEL_LINK, conf)}\n"
        if self.major == 32:
            tools["/usr/sbin/nv_update_engine"] = _UPDATE_ENGINE
            tools |= unit("nv_update_verifier", "/usr/sbin/nv_update_engine --verify", "simple")
            yield self._deb(
                "tools", tools | files, postinst=postinst + enable("nvpmodel", "nv_update_verifier")
            )
            return
        yield self._deb("tools", tools)
        files |= nvpower(self.module, self.release, conf)
        yield self._deb(
            "nvpmodel", files, self._same("core", "init"), postinst + enable("nvpmodel", "nvpower")
        )
        yield self._fan_daemon()

    def _fan_daemon(self) -> Deb:
        conf = f"/etc/nvpower/nvfancontrol/nvfancontrol_p{self.module.tnspec[:4]}.conf"
        files = {
            "/usr/sbin/nvfancontrol": (Path(__file__).with_name("onboard") / "nvfancontrol.sh").read_text(
                "utf-8"
            ),
            conf: FAN_CONF,
            **unit("nvfancontrol", "/usr/sbin/nvfancontrol", "simple", Before="nvpmodel.service"),
        }
        link = link_if_absent("/etc/nvfancontrol.conf", conf)
        postinst = f"mkdir -p /var/lib/nvfancontrol\n{link}\n{enable('nvfancontrol')}"
        return self._deb("nvfancontrol", files, self._same("core", "init"), postinst)

    def _init(self) -> Deb:
        units = unit("nv-l4t-bootloader-config", "/usr/sbin/nvbootctrl verify") if self.major > 32 else {}
        units |= late_init() if self.major == 35 else {}
        names = [Path(path).name for path in units if path.endswith(".service")]
        return self._deb("init", units, postinst=enable(*names) if names else "")

    def _boot(self) -> Iterator[Deb]:
        stage_capsule = f'\nmkdir -p "$(dirname {state.CAPSULE})"\necho {self.release.l4t} > {state.CAPSULE}'
        bootloader = _CHECK_BOARD_NAME + (stage_capsule if self.major > 32 else "")
        yield self._deb("bootloader", needs=self._firmware_needs, postinst=bootloader)
        yield self._deb("initrd", {"/boot/initrd": f"initrd {self.version}\n"})
        files = {
            "/boot/Image": self._kernel_image(self.kernel_stamp),
            f"/lib/modules/{self._kernel_release}/modules.dep": "",
        }
        dragged = [f"nvidia-l4t-{name} (>= {self.version})" for name in ("bootloader", "initrd", "tools")]
        kernel = replace(
            self._deb("kernel", files, dragged, _SELECT_PRIMARY_KERNEL), version=self.kernel_version
        )
        yield kernel
        trees = {self._stock_tree: f"device tree {self.kernel_version}\n"}
        copy = _COPY_STOCK_TREE.format(stock=self._stock_tree, flashed=self.flashed_tree)
        yield replace(self._deb("kernel-dtbs", trees, [kernel.exactly], copy), version=self.kernel_version)
        family = {"kernel-headers": 32, "display-kernel": 35, "kernel-oot-modules": 36}
        for name in (name for name, since in family.items() if self.major >= since):
            deb = self._deb(name, needs=[kernel.exactly])
            yield replace(deb, version=self.kernel_version, installed=name != "kernel-headers")
        yield self._deb("jetson-io", needs=self._in_series(kernel.name, f"{self.release.kernel}-tegra-"))

    @property
    def _kernel_release(self) -> str:
        return f"{self.release.kernel}{self.release.kernel_abi}-tegra"

    def _kernel_image(self, stamp: str) -> str:
        built = datetime.strptime(stamp, "%Y%m%d%H%M%S")
        version = f"#1 SMP PREEMPT {built.ctime()[:-5]} PDT {built.year}"
        image = state.Kernel(
            release=self._kernel_release, version=version, enqueue_ms=self.release.enqueue_ms
        )
        return json.dumps(image) + "\n"
