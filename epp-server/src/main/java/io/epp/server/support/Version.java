package io.epp.server.support;

import java.util.Objects;

/** The version that the jar was built as. */
public final class Version {
    public static final String CURRENT =
            Objects.requireNonNullElse(Version.class.getPackage().getImplementationVersion(), "unpackaged");

    private Version() {}
}
