package io.epp.server.pool;

import io.epp.server.memory.MemoryShares;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Where a pool's EndpointPickerConfig comes from. With neither a file nor a text, a shipped one runs.
 *
 * @param fileIsOptional whether the text or the shipped config runs while the file is absent
 * @param folder holds a {@code NAME.yaml} for each pool that has a config of its own
 * @param lastGoodFolder keeps a copy of the config in use for the next start
 * @param pluginDir a folder with jars of further plugin types
 * @param indexBytes the memory for all prefix indexes together
 * @param environment the variables that older Go pickers were configured by
 * @param featureGates override the config's
 * @param gatesSessions whether the shipped config gets the session gate
 */
public record ConfigSettings(
        @Nullable Path file,
        boolean fileIsOptional,
        @Nullable String text,
        @Nullable Path folder,
        @Nullable Path lastGoodFolder,
        @Nullable Path pluginDir,
        long indexBytes,
        Map<String, String> environment,
        boolean gatesSessions,
        List<String> featureGates) {
    public static final long DEFAULT_INDEX_BYTES =
            MemoryShares.of(MemoryShares.Asked.NOTHING).index();

    public static ConfigSettings ofFile(@Nullable Path file) {
        return new ConfigSettings(file, false, null, null, null, null, DEFAULT_INDEX_BYTES, Map.of(), false, List.of());
    }
}
