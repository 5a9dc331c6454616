# The jar as Maven and Gradle users get it, and its tests on other JDKs. The top Makefile includes this.
.PHONY: jar-documents dist-maven install-jar test-install-jar test-jdks

# JAR_PROFILE=debug installs the jar that the tests use, which is quick to build.
JAR_PROFILE ?= release
JAR_STEM = $(CURDIR)/build/jvm/$(JAR_PROFILE)/gpudibs

jar-documents: $(if $(filter debug,$(JAR_PROFILE)),jar-debug,jar)
	$(MVN) -Dgpudibs.profile=$(JAR_PROFILE) --activate-profiles documents \
		build-helper:add-source source:jar-no-fork javadoc:jar

# What a Maven repository needs besides the jar.
dist-maven: jar-documents
	install -D -m 644 bindings/jvm/pom.xml dist/gpudibs-$(VERSION).pom
	install -m 644 $(JAR_STEM)-sources.jar dist/gpudibs-$(VERSION)-sources.jar
	install -m 644 $(JAR_STEM)-javadoc.jar dist/gpudibs-$(VERSION)-javadoc.jar

# MAVEN_REPOSITORY=DIR installs there instead of in the local repository.
install-jar: jar-documents
	$(MVN) --activate-profiles documents install:install-file \
		-DpomFile=$(CURDIR)/bindings/jvm/pom.xml -Dfile=$(JAR_STEM).jar \
		-Dsources=$(JAR_STEM)-sources.jar -Djavadoc=$(JAR_STEM)-javadoc.jar \
		$(addprefix -DlocalRepositoryPath=,$(abspath $(MAVEN_REPOSITORY)))

conda-create = rm -rf $(@D) && micromamba create --yes --quiet --prefix $(CURDIR)/$(@D) \
	--channel conda-forge $1 && touch $@

build/jdk/%/ready:
	$(call conda-create,openjdk=$*)

build/gradle/ready:
	$(call conda-create,gradle=9.3.1 openjdk=21)

# Maven and Gradle projects outside the checkout, and shaded jars. The repository is one of their own.
test-install-jar: $(VENV)/ready build/gradle/ready
	$(MAKE) install-jar JAR_PROFILE=debug MAVEN_REPOSITORY=build/jvm/repository
	$(VENV)/bin/pytest -rs tests/jvm

# The tests of test-jvm, on each of these versions, and then 1,000 futures at once.
JDKS ?= 11 17 21 25
test-jdks: $(JDKS:%=build/jdk/%/ready)
	set -e; for jdk in $(JDKS); do \
		MAVEN_OPTS="-Djvm=$(CURDIR)/build/jdk/$$jdk/bin/java $$MAVEN_OPTS" $(MAKE) test-jvm; \
	done
	TEST_FUTURES=1000 $(MAKE) test-jvm JVM_TESTS='FutureTest#pendingFutures*'
