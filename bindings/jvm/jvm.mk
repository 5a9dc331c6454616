# The jar, its tests and its lint. The top Makefile includes this.
.PHONY: jar jar-debug jar-release test-jvm lint-jvm format-jvm

JAVA_HOME ?= $(patsubst %/bin/javac,%,$(realpath $(shell command -v javac)))
JVM_TARGET = $(abspath $(TARGET_DIR))
JNI_SOURCES := $(wildcard bindings/jvm/src/main/c/*.c)
JNI_GATE := bindings/jvm/src/main/c/gate/main.c
JNI_CFLAGS = -O2 -Wall -Wextra -Iinclude -I$(JAVA_HOME)/include -I$(JAVA_HOME)/include/linux
# Quiet, but for Surefire's results. Maven's runs are too short for the optimising compiler to pay.
MVN = MAVEN_OPTS="-XX:TieredStopAtLevel=1 $$MAVEN_OPTS" mvn --batch-mode --no-transfer-progress \
	--file bindings/jvm/pom.xml -Dorg.slf4j.simpleLogger.defaultLogLevel=warn \
	-Dorg.slf4j.simpleLogger.log.org.apache.maven.plugin.surefire=info

# Copies the generated classes and C into build/jvm/$1, from the cargo command $2.
define copy-generated
mkdir -p build/jvm/$1 && rm -rf build/jvm/$1/generated
out="$(call generated-by,$2)" && cp -pR "$${out:?cargo failed}/jvm" build/jvm/$1/generated
endef

# Links the shim under build/jvm/$1 for the architecture $2, with the compiler $3 and the libraries $4.
# nodelete, because leases and fork handlers outlast a class loader.
# The checksum is for compilers with a cache, such as zig, which do not see the gate change.
define link-jni-with
mkdir -p build/jvm/$1/native/linux-$2
$3 $(JNI_CFLAGS) -s $(JNI_GATE) -o build/jvm/$1/gate-$2
$3 $(JNI_CFLAGS) -DGATE_PROGRAM='"build/jvm/$1/gate-$2"' -Ibuild/jvm/$1/generated \
	-DGATE_CHECKSUM=$$(cksum < build/jvm/$1/gate-$2 | tr ' ' _) \
	-shared -fPIC -fvisibility=hidden $(JNI_SOURCES) $4 -lpthread -ldl -lm \
	-Wl,--version-script=packaging/jni-exports.map,--gc-sections,-S,--no-undefined,-z,nodelete \
	-o build/jvm/$1/native/linux-$2/libgpudibs_jni.so

endef
link-jni = $(call link-jni-with,$1,$(HOST_ARCH),$(CC),$(JVM_TARGET)/$1/libgpudibs.a)
link-portable-jni = $(call link-jni-with,release,$1,$(call portable-cc,$1),$(call portable-dir,$1)/libgpudibs.a -lunwind)

suites: test-jvm
lint: lint-jvm
bench: jar-release

# The jar that users get, with a library for each of ARCHS.
jar: export PATH := $(PORTABLE_PATH)
jar: portable-builds licenses
	rm -rf $(addprefix build/jvm/release/,native classes META-INF)
	$(call copy-generated,release,$(call portable-cargo,$(firstword $(ARCHS))))
	$(foreach arch,$(ARCHS),$(call link-portable-jni,$(arch)))
	mkdir build/jvm/release/META-INF && cp -R $(LICENSES) build/jvm/release/META-INF/
	$(MVN) -Dmaven.test.skip package
	install -D -m 644 build/jvm/release/gpudibs.jar dist/gpudibs-$(VERSION).jar

# build/jvm/release/gpudibs.jar for this host alone, for benchmarks.
jar-release: build
	$(call copy-generated,release,build --release)
	$(call link-jni,release)
	$(MVN) -Dmaven.test.skip package

# build/jvm/debug/gpudibs.jar, for tests.
jar-debug:
	cargo build --locked
	$(call copy-generated,debug,build)
	$(call link-jni,debug)
	$(MVN) -Dgpudibs.profile=debug -Dmaven.test.skip package

# JVM_TESTS=LeaseTest picks some of the tests.
test-jvm:
	cargo build --locked
	$(call copy-generated,debug,build)
	$(call link-jni,debug)
	$(MVN) -Dgpudibs.profile=debug -Dgpudibs.cli=$(JVM_TARGET)/debug/gpudibs \
		$(addprefix -Dtest=,$(JVM_TESTS)) verify

# javac's own headers let the C compiler check the shim's signatures.
lint-jvm:
	rm -rf build/jvm/lint
	$(call copy-generated,lint,check --lib)
	$(MVN) -Dgpudibs.profile=lint -Dmaven.compiler.failOnWarning fmt:check test-compile
	javac --release 11 -encoding UTF-8 -Xlint:all -Werror -d build/jvm/lint/programs \
		-h build/jvm/lint -sourcepath bindings/jvm/src/main/java:build/jvm/lint/generated \
		examples/*.java benches/*.java
	$(CC) $(JNI_CFLAGS) -Werror -fsyntax-only -D_GNU_SOURCE= -DGATE_PROGRAM='""' \
		-Ibuild/jvm/lint/generated -include build/jvm/lint/org_gpudibs_Native.h \
		-include build/jvm/lint/org_gpudibs_Operations.h $(JNI_SOURCES)
	$(CC) $(JNI_CFLAGS) -Werror -fsyntax-only $(JNI_GATE)

format-jvm:
	$(MVN) fmt:format
