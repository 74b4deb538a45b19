package io.epp.server.checks;

import java.util.List;

/** Says which engines keep their model lists from the picker. */
final class ModelChecks {
    private ModelChecks() {}

    static List<Finding> of(PoolView sources) {
        return Finding.orPass(
                Check.MODEL_LIST,
                sources.endpoints().stream()
                        .filter(engine -> sources.models().wantsKey(engine.address()))
                        .map(engine -> Finding.of(
                                Check.MODEL_LIST,
                                Finding.Status.WARN,
                                engine,
                                "it refuses GET /v1/models, so its aliases and adapters are not known",
                                "set VLLM_API_KEY for the picker to the engine's --api-key")),
                "no engine refuses to list its models");
    }
}
