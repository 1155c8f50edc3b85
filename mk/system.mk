# What the compiler builds for, and how that system's linker is told things. lib/os/system.h is the C side of this.
machine_of = $(patsubst arm64,aarch64,$(firstword $(subst -, ,$1)))
system_of = $(if $(findstring darwin,$1)$(findstring Darwin,$1)$(findstring macos,$1),macos,linux)
TRIPLE := $(shell $(CC) -dumpmachine)
MACHINE := $(call machine_of,$(TRIPLE))
SYSTEM := $(call system_of,$(TRIPLE))
# Empty if what is built cannot run here.
NATIVE := $(filter $(MACHINE)-$(SYSTEM),$(call machine_of,$(shell uname -m))-$(call system_of,$(shell uname -s)))

comma := ,
# $(call shared_flags,NAME) links a library whose calls to itself stay within it.
# $(call rpath_flags,PATHS) takes a list with colons, in which $ORIGIN is the program's folder.
# $(call always_linked,LIBRARY) lets it supply what only later archives ask for.
ifeq ($(SYSTEM),macos)
SHARED_SUFFIX := dylib
SHARED_ABI_SUFFIX := $(ABI).dylib
SYSTEM_CFLAGS :=
SYSTEM_LDFLAGS := -Wl,-dead_strip
# The system's own libraries cannot be linked statically.
STATIC_LDFLAGS :=
shared_flags = -dynamiclib -Wl,-install_name,@rpath/$1
rpath_flags = -Wl,-rpath,'$(subst :,$(comma)-rpath$(comma),$(subst $$ORIGIN,@loader_path,$1))'
always_linked = $1
else
SHARED_SUFFIX := so
SHARED_ABI_SUFFIX := so.$(ABI)
SYSTEM_CFLAGS := -fno-semantic-interposition
SYSTEM_LDFLAGS := -Wl,--gc-sections -Wl,--as-needed
STATIC_LDFLAGS := -static
shared_flags = -shared -Wl,-soname,$1 -Wl,-Bsymbolic
rpath_flags = -Wl,-rpath,'$1'
always_linked = -Wl,--no-as-needed $1 -Wl,--as-needed
endif
