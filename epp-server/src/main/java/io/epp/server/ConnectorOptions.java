package io.epp.server;

import io.epp.server.body.BodyParser;
import io.epp.server.proxy.Connector;
import io.epp.server.proxy.Proxy;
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

    Proxy.Settings settings(BodyParser parser, Map<String, String> environment) throws CommandException {
        Connector connector = switch (Objects.requireNonNullElse(name, "nixlv2")) {
            case "nixlv2", "nixl" -> Connector.NIXLV2;
            case "shared-storage", "lmcache" -> Connector.SHARED_STORAGE;
            case "sglang" -> Connector.SGLANG;
            default ->
                throw CommandException.usage("--kv-connector must be nixlv2, shared-storage or sglang, got " + name);
        };
        String port = environment.getOrDefault(BOOTSTRAP_VARIABLE, "8998");
        if (!port.matches("\\d{1,5}")) {
            throw CommandException.usage("$" + BOOTSTRAP_VARIABLE + " must be a port, got " + port);
        }
        ServerOptions.requireRange("$" + BOOTSTRAP_VARIABLE, Integer.parseInt(port), 1, 65_535);
        return new Proxy.Settings(connector, Integer.parseInt(port), parser);
    }
}
