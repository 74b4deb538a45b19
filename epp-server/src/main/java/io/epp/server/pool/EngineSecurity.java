package io.epp.server.pool;

import io.epp.datastore.scrape.ScrapeSettings;
import io.epp.scheduling.plugins.settings.ScrapePlugins.MetricsSource;
import io.epp.server.tls.ClientTls;
import org.jspecify.annotations.Nullable;

/**
 * What the engines ask of their callers.
 *
 * @param tls null to leave it to the settings for scraping
 * @param key the engines' API key; empty for none
 */
public record EngineSecurity(ClientTls.@Nullable Settings tls, String key) {
    public static final EngineSecurity NONE = new EngineSecurity(null, "");

    public String authorization() {
        return key.isEmpty() ? "" : "Bearer " + key;
    }

    /** The TLS of the metrics pages; null for none. */
    ClientTls.@Nullable Settings forScrapes(
            ScrapeSettings scrapes, ScrapeOverrides flags, @Nullable MetricsSource source) {
        boolean isPlainByChoice =
                !scrapes.https() && (flags.https() != null || (source != null && source.scheme() != null));
        if (isPlainByChoice || (!scrapes.https() && tls == null)) {
            return null;
        }
        if (tls != null || source == null) {
            return tls != null ? tls : ClientTls.Settings.of(scrapes.verifyCertificate(), null, null, null);
        }
        return tlsOf(source, flags.skipVerify());
    }

    /** A config that names a CA means it to be used, unless it or a flag says otherwise. */
    static ClientTls.Settings tlsOf(MetricsSource source, @Nullable Boolean flagSkipsVerify) {
        Boolean skips = flagSkipsVerify != null ? flagSkipsVerify : source.insecureSkipVerify();
        return ClientTls.Settings.of(
                skips == null ? source.caCertPath() != null : !skips,
                source.caCertPath(),
                source.clientCertPath(),
                source.clientKeyPath());
    }

    /** Leaves out the key. */
    @Override
    public String toString() {
        return "the engines' security settings";
    }
}
