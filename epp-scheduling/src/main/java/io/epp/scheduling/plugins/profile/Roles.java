package io.epp.scheduling.plugins.profile;

import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.Trait;
import io.epp.scheduling.plugins.support.Filters;
import java.util.Set;

/** The filters by a pod's {@code llm-d.ai/role}. */
public final class Roles {
    private static final String LABEL = EndpointSpec.ROLE_LABEL;
    private static final Set<String> DECODE = Set.of("decode", "both", "prefill-decode", "encode-prefill-decode");
    private static final Set<String> PREFILL =
            Set.of("prefill", "both", "prefill-decode", "encode-prefill", "encode-prefill-decode");

    private static final Set<String> ENCODE = Set.of("encode", "encode-prefill", "encode-prefill-decode");

    public static final PluginType<?> ENCODE_FILTER =
            PluginType.withoutParameters("encode-filter", () -> Filters.byLabels(Roles::encodes));
    public static final PluginType<?> DECODE_FILTER = PluginType.withoutParameters(
            "decode-filter", () -> Filters.declaring(Trait.FILTERS_BY_ROLE, Filters.byLabels(Roles::decodes)));
    public static final PluginType<?> PREFILL_FILTER =
            PluginType.withoutParameters("prefill-filter", () -> Filters.byLabels(Roles::prefills));

    private Roles() {}

    public static boolean decodes(Endpoint endpoint) {
        return DECODE.contains(endpoint.spec().labels().getOrDefault(LABEL, "decode"));
    }

    public static boolean prefills(Endpoint endpoint) {
        return PREFILL.contains(endpoint.spec().labels().getOrDefault(LABEL, ""));
    }

    public static boolean encodes(Endpoint endpoint) {
        return ENCODE.contains(endpoint.spec().labels().getOrDefault(LABEL, ""));
    }
}
