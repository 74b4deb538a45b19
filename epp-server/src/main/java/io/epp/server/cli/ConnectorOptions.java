package io.epp.server.cli;

import io.epp.server.cli.support.Flags;
import io.epp.server.http.disagg.Connector;
import io.epp.server.http.disagg.LegSettings;
import io.epp.server.http.disagg.NixlConnector;
import io.epp.server.http.disagg.OffloadingConnector;
import io.epp.server.http.disagg.SglangConnector;
import io.epp.server.http.disagg.SharedStorageConnector;
import io.epp.server.support.SetupException;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags that say how the legs of a split request meet. */
final class ConnectorOptions {
    private static final String BOOTSTRAP_VARIABLE = "SGLANG_BOOTSTRAP_PORT";

    @Option(
            names = {"--kv-connector", "--connector"},
            paramLabel = "NAME",
            description = "For split requests: nixlv2 (default), shared-storage, offloading or sglang.")
    @Nullable
    String name;

    @Option(
            names = "--ec-connector",
            paramLabel = "NAME",
            description = "For the encode stage: ec-example or ec-nixl. Default: it is not run.")
    private String encoderCache = "";

    @Option(
            names = "--enable-p2p-pull",
            arity = "0..1",
            paramLabel = "BOOL",
            description = "With nixlv2, tell engines of the peer that p2p-source-producer names. Default: false.")
    private boolean pulls;

    @Option(
            names = "--p2p-connector-port",
            paramLabel = "PORT",
            description = "On which a pod's first rank offers its cache. Default: 7777.")
    private int peerPort = LegSettings.USUAL_PEER_PORT;

    boolean addsToLegs() {
        return pulls || !encoderCache.isEmpty();
    }

    LegSettings settings(Map<String, String> environment, String lentAuthorization) throws SetupException {
        Connector connector = connector(environment);
        Flags.requireRange("--p2p-connector-port", peerPort, 1, 65_535);
        boolean offloads = connector instanceof OffloadingConnector;
        if (pulls && !offloads && !(connector instanceof NixlConnector)) {
            throw SetupException.usage("--enable-p2p-pull needs --kv-connector=nixlv2 or offloading");
        }
        LegSettings.EncoderCache encoders = switch (encoderCache) {
            case "" -> null;
            case "ec-example" -> LegSettings.EncoderCache.EC_EXAMPLE;
            case "ec-nixl" -> LegSettings.EncoderCache.EC_NIXL;
            default -> throw SetupException.usage("--ec-connector must be ec-example or ec-nixl, got " + encoderCache);
        };
        return new LegSettings(connector, encoders, pulls || offloads, peerPort, lentAuthorization);
    }

    private Connector connector(Map<String, String> environment) throws SetupException {
        String port = environment.getOrDefault(BOOTSTRAP_VARIABLE, "8998");
        if (!port.matches("\\d{1,5}")) {
            throw SetupException.usage("$" + BOOTSTRAP_VARIABLE + " must be a port, got " + port);
        }
        Flags.requireRange("$" + BOOTSTRAP_VARIABLE, Integer.parseInt(port), 1, 65_535);
        return switch (Objects.requireNonNullElse(name, "nixlv2")) {
            case "nixlv2", "nixl" -> NixlConnector.INSTANCE;
            case "shared-storage", "lmcache" -> SharedStorageConnector.INSTANCE;
            case "offloading" -> OffloadingConnector.INSTANCE;
            case "sglang" -> new SglangConnector(Integer.parseInt(port));
            default ->
                throw SetupException.usage(
                        "--kv-connector must be nixlv2, shared-storage, offloading or sglang, got " + name);
        };
    }
}
