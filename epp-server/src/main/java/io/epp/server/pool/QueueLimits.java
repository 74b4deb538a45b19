package io.epp.server.pool;

import io.epp.scheduling.AdmissionPolicy;
import io.epp.server.memory.MemoryShares;
import io.epp.server.request.Exchange;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** Finds the limits of flow control that memory cannot honour. */
final class QueueLimits {
    private QueueLimits() {}

    static List<String> notices(AdmissionPolicy.@Nullable Flow flow, MemoryShares memory) {
        if (flow == null) {
            return List.of();
        }
        List<String> notices = new ArrayList<>();
        long requests = memory.requests() / Exchange.BASE_BYTES;
        check("flowControl", flow.limits(), AdmissionPolicy.Limits.NONE, memory.queuedBodies(), requests, notices);
        Map<String, AdmissionPolicy.BandRules> bands =
                new TreeMap<>(Map.of("flowControl's defaultPriorityBand", flow.usual()));
        if (!flow.usualNegative().equals(flow.usual())) {
            bands.put("flowControl's defaultNegativePriorityBand", flow.usualNegative());
        }
        flow.bands().forEach((priority, band) -> bands.put("flowControl's band of priority " + priority, band));
        bands.forEach((name, band) ->
                check(name, band.limits(), AdmissionPolicy.Limits.OF_A_BAND, memory.queuedBodies(), requests, notices));
        return notices;
    }

    /** A limit that was left at its default is not the operator's, and gets no warning. */
    private static void check(
            String where,
            AdmissionPolicy.Limits given,
            AdmissionPolicy.Limits usual,
            long bytes,
            long requests,
            List<String> notices) {
        if (given.bytes() != usual.bytes() && given.bytes() > bytes) {
            notices.add(where + " has maxBytes " + given.bytes() + ", but memory lets only " + bytes + " bytes ("
                    + (bytes >> 20)
                    + " MiB) wait, which is three eighths of --max-held-bodies-size; raise the memory limit");
        }
        if (given.requests() != usual.requests() && given.requests() > requests) {
            notices.add(where + " has maxRequests " + given.requests() + ", but memory holds at most " + requests
                    + " open requests; raise the memory limit");
        }
    }
}
