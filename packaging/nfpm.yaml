# dist.sh runs nfpm in a directory that holds these sources.
name: gostack
arch: ${PACKAGE_ARCH}
platform: linux
version: ${PACKAGE_VERSION}
version_schema: none
release: "1"
section: devel
priority: optional
maintainer: The gostack authors
license: MIT
description: |-
  Show where every thread and goroutine of a process is, and why it waits
  gostack prints the stacks of a running Linux process or of a core file. It
  needs no agent, no restart and no debug build, and it finds deadlocks.
umask: 0o022
rpm:
  buildhost: localhost
contents:
  - src: gostack
    dst: /usr/bin/gostack
    file_info:
      mode: 0o755
  - src: gostack.1.gz
    dst: /usr/share/man/man1/gostack.1.gz
  - src: gostack.bash
    dst: /usr/share/bash-completion/completions/gostack
  - src: gostack.fish
    dst: /usr/share/fish/vendor_completions.d/gostack.fish
  - src: gostack.zsh
    dst: /usr/share/zsh/vendor-completions/_gostack
    packager: deb
  - src: gostack.zsh
    dst: /usr/share/zsh/site-functions/_gostack
    packager: rpm
  - src: manual
    dst: /usr/share/doc/gostack
    type: tree
  - src: LICENSE
    dst: /usr/share/doc/gostack/copyright
    packager: deb
  - src: LICENSE
    dst: /usr/share/licenses/gostack/LICENSE
    type: license
    packager: rpm
