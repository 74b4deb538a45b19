package io.epp.server.cli;

import io.epp.server.cli.support.Flags;
import io.epp.server.http.disagg.Connector;
import io.epp.server.http.disagg.NixlConnector;
import io.epp.server.http.disagg.SglangConnector;
import io.epp.server.http.disagg.SharedStorageConnector;
import io.epp.server.support.SetupException;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flag that says how the two legs of a split request meet. */
final class ConnectorOptions {
    private static final String BOOTSTRAP_VARIABLE = "SGLANG_BOOTSTRAP_PORT";

    @Option(
            names = {"--kv-connector", "--connector"},
            paramLabel = "NAME",
            description = "For split requests: nixlv2 (default), shared-storage or sglang.")
    @Nullable
    String name;

    Connector connector(Map<String, String> environment) throws SetupException {
        String port = environment.getOrDefault(BOOTSTRAP_VARIABLE, "8998");
        if (!port.matches("\\d{1,5}")) {
            throw SetupException.usage("$" + BOOTSTRAP_VARIABLE + " must be a port, got " + port);
        }
        Flags.requireRange("$" + BOOTSTRAP_VARIABLE, Integer.parseInt(port), 1, 65_535);
        return switch (Objects.requireNonNullElse(name, "nixlv2")) {
            case "nixlv2", "nixl" -> NixlConnector.INSTANCE;
            case "shared-storage", "lmcache" -> SharedStorageConnector.INSTANCE;
            case "sglang" -> new SglangConnector(Integer.parseInt(port));
            default ->
                throw SetupException.usage("--kv-connector must be nixlv2, shared-storage or sglang, got " + name);
        };
    }
}
