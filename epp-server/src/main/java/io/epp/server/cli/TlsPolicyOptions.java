package io.epp.server.cli;

import io.epp.server.support.SetupException;
import io.epp.server.tls.TlsPolicy;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Option;

/** The flags about the TLS versions and ciphers that a server offers. */
final class TlsPolicyOptions {
    @Option(
            names = "--tls-min-version",
            paramLabel = "VERSION",
            description = "VersionTLS12 (default) or VersionTLS13.")
    private String minVersion = "VersionTLS12";

    @Option(
            names = "--tls-cipher-suites",
            split = ",",
            paramLabel = "NAME",
            description = "For TLS 1.2, by their IANA names.")
    private List<String> cipherSuites = new ArrayList<>();

    TlsPolicy policy() throws SetupException {
        try {
            return TlsPolicy.of(minVersion, cipherSuites);
        } catch (IllegalArgumentException e) {
            throw SetupException.usage(String.valueOf(e.getMessage()));
        }
    }
}
