package io.epp.server.tls;

import io.epp.server.support.SetupException;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Makes one {@link ClientTls} for each distinct setting, so that pools and reloads share them. Any thread. */
public final class ClientContexts implements AutoCloseable {
    private final Map<ClientTls.Settings, ClientTls> made = new HashMap<>();

    /** Null for no settings, which means plain HTTP. */
    public synchronized @Nullable ClientTls of(ClientTls.@Nullable Settings settings) throws SetupException {
        try {
            if (settings != null && !made.containsKey(settings)) {
                made.put(settings, new ClientTls(settings));
            }
            return made.get(settings);
        } catch (IOException e) {
            throw SetupException.usage("TLS toward the engines: " + e.getMessage());
        }
    }

    @Override
    public synchronized void close() {
        made.values().forEach(ClientTls::close);
    }
}
