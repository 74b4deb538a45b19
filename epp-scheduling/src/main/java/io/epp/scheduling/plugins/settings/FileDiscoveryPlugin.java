package io.epp.scheduling.plugins.settings;

import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.Plugin;
import io.epp.scheduling.api.PluginType;

/** Names a file of endpoints. Only a setting: the server does the reading. */
public record FileDiscoveryPlugin(
        String path, @Default("false") boolean watchFile) implements Plugin {
    public static final PluginType<FileDiscoveryPlugin> TYPE =
            new PluginType<>("file-discovery", FileDiscoveryPlugin.class, (parameters, context) -> parameters);

    public FileDiscoveryPlugin {
        if (path.isBlank()) {
            throw new IllegalArgumentException("path must name a file");
        }
    }
}
