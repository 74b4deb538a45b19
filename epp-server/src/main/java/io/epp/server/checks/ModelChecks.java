package io.epp.server.checks;

import java.util.List;

/** Reports the engines whose model lists cannot be read. */
final class ModelChecks {
    private ModelChecks() {}

    static List<Finding> of(PoolView view) {
        return Finding.orPass(
                Check.MODEL_LIST,
                view.endpoints().stream()
                        .filter(engine -> view.models().wantsKey(engine.address()))
                        .map(engine -> Finding.of(
                                Check.MODEL_LIST,
                                Finding.Status.WARN,
                                engine,
                                "it refuses GET /v1/models, so its aliases and adapters are not known",
                                "set VLLM_API_KEY for the picker to the engine's --api-key")),
                "no engine refuses to list its models");
    }
}
