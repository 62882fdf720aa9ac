package main

import "runtime/debug"

// version is set by the linker, in a release.
var version string

// buildVersion falls back on what Go recorded: the module's version after go install, or else the commit.
func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}
