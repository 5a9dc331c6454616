# The jar as Maven and Gradle users get it, and its tests on other JDKs. The top Makefile includes this.
