package io.epp.server.tls;

import io.epp.datastore.Address;
import io.epp.server.support.SideCalls;
import java.net.http.HttpClient;
import org.jspecify.annotations.Nullable;

/**
 * How the picker's own calls reach a server.
 *
 * @param tls null for plain HTTP
 * @param authorization that header's value; empty for none
 */
public record EngineAccess(@Nullable ClientTls tls, String authorization) {
    public String urlOf(Address engine) {
        return (tls == null ? "http://" : "https://") + engine;
    }

    public HttpClient http() {
        return tls == null ? SideCalls.usualClient() : tls.http();
    }

    /** Leaves out the key. */
    @Override
    public String toString() {
        return tls == null ? "plain HTTP" : "TLS";
    }
}
