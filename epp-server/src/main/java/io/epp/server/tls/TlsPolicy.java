package io.epp.server.tls;

import java.security.NoSuchAlgorithmException;
import java.util.ArrayList;
import java.util.List;
import javax.net.ssl.SSLContext;

/**
 * The versions and cipher suites that the server's TLS ports allow.
 *
 * @param cipherSuites empty for the library's choice
 */
public record TlsPolicy(List<String> protocols, List<String> cipherSuites) {
    /** As in Go, a list of suites restricts only TLS 1.2. */
    private static final List<String> TLS_13_SUITES =
            List.of("TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256");

    /** Takes Kubernetes' names. HTTP/2 needs TLS 1.2, so an older minimum is met by that. */
    public static TlsPolicy of(String minVersion, List<String> suites) {
        if (!minVersion.matches("VersionTLS1[0-3]")) {
            throw new IllegalArgumentException(
                    "--tls-min-version must be VersionTLS12 or VersionTLS13, got " + minVersion);
        }
        List<String> allowed = new ArrayList<>(suites.isEmpty() ? List.of() : TLS_13_SUITES);
        for (String suite : suites) {
            // Go also knows its ChaCha suites without the digest.
            String name = suite.strip().replaceFirst("_POLY1305$", "_POLY1305_SHA256");
            if (!supportedSuites().contains(name)) {
                throw new IllegalArgumentException(
                        "--tls-cipher-suites: " + suite + " is unknown or too weak for this JVM");
            }
            allowed.add(name);
        }
        return new TlsPolicy(
                minVersion.endsWith("13") ? List.of("TLSv1.3") : List.of("TLSv1.3", "TLSv1.2"),
                allowed.stream().distinct().toList());
    }

    private static List<String> supportedSuites() {
        try {
            return List.of(SSLContext.getDefault().getSupportedSSLParameters().getCipherSuites());
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException("this JVM has no TLS", e);
        }
    }
}
