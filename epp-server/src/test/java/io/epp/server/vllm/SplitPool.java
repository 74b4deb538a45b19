package io.epp.server.vllm;

import io.epp.server.Jar;
import io.epp.testing.RealParts;
import java.util.List;
import java.util.Map;

/** A prefill and a decode engine, with the sidecar before decode, and the three ways to have a request split. */
final class SplitPool implements AutoCloseable {
    enum Way {
        ENVOY_AND_SIDECAR,
        FRONT,
        /** As another picker would use the sidecar: every request names a prefill endpoint. */
        SIDECAR_ALONE
    }

    final Engine prefill;
    final Engine decode;

    private final int sidecarPort = RealParts.freePort();
    private final int sidecarMetricsPort = RealParts.freePort();
    private final Jar sidecar;
    private final Picker behindEnvoy;
    private final Picker front;

    SplitPool() throws Exception {
        List<Engine> engines = Setup.SPLIT.engines();
        prefill = engines.get(0);
        decode = engines.get(1);
        PoolFile withSidecar = PoolFile.withRoles(prefill.port, sidecarPort);
        sidecar = Jars.start(
                Map.of(),
                List.of(
                        "sidecar",
                        withSidecar.flag(),
                        "--bind-address=127.0.0.1",
                        "--secure-proxy=false",
                        "--port=" + sidecarPort,
                        "--metrics-port=" + sidecarMetricsPort,
                        "--model-server-port=" + decode.port));
        Map<String, String> key = Map.of("VLLM_API_KEY", Setup.KEY);
        behindEnvoy = new Picker(withSidecar, Picker.Index.APPROXIMATE, key);
        front = new Picker(PoolFile.withRoles(prefill.port, decode.port), Picker.Index.APPROXIMATE, key);
    }

    Client client(Way way) {
        return switch (way) {
            case ENVOY_AND_SIDECAR -> behindEnvoy.client(Picker.Way.ENVOY);
            case FRONT -> front.client(Picker.Way.FRONT);
            case SIDECAR_ALONE -> new Client(sidecarPort).with("x-prefiller-host-port", "127.0.0.1:" + prefill.port);
        };
    }

    /** The prompt tokens whose KV the decode engine says that it has received. */
    long transferredTokens() throws Exception {
        return decode.metrics().sum("vllm:prompt_tokens_by_source_total", "external_kv_transfer");
    }

    /** The requests on that way that were counted as unfit to split. */
    long skipped(Way way) throws Exception {
        String name = "epp_split_skipped_total";
        return switch (way) {
            case ENVOY_AND_SIDECAR -> behindEnvoy.metrics().sum(name) + skipped(Way.SIDECAR_ALONE);
            case FRONT -> front.metrics().sum(name);
            case SIDECAR_ALONE -> MetricsPage.of(sidecarMetricsPort).sum(name);
        };
    }

    @Override
    public void close() throws Exception {
        try (sidecar;
                behindEnvoy;
                front) {
            Results.append("sidecar.log", sidecar.err());
        }
    }
}
