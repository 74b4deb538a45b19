package io.epp.scheduling.plugins.prefix;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.HeaderWriter;
import io.epp.scheduling.api.LeaseObserver;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.PrefixMatch;
import io.epp.scheduling.api.PrefixProducer;
import io.epp.scheduling.api.Stage;
import io.epp.scheduling.plugins.profile.Revisions;
import io.epp.scheduling.plugins.support.Require;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Names a peer that has more of the prompt cached than the endpoint which must compute it, for the sidecar to pull from. */
public final class PeerSource implements HeaderWriter, LeaseObserver {
    public static final String HEADER = "x-kv-cache-source-host-port";
    public static final PluginType<Parameters> TYPE =
            new PluginType<>("p2p-source-producer", Parameters.class, PeerSource::new);

    record Parameters(
            @Nullable String prefixMatchInfoProducerName,
            @Default("1") int minCachedTokenDelta,
            @Default(Stage.PREFILL) String prefillProfileName) {
        Parameters {
            Require.atLeast("minCachedTokenDelta", minCachedTokenDelta, 1);
        }
    }

    private final Cycle.Key<List<Endpoint>> destination = new Cycle.Key<>(cycle -> new ArrayList<>(1));
    private final int minLead;
    private final PrefixProducer prefixes;

    private PeerSource(Parameters parameters, PluginContext context) {
        minLead = parameters.minCachedTokenDelta();
        prefixes = context.prefixes(parameters.prefixMatchInfoProducerName());
    }

    @Override
    public void onPick(Cycle cycle, Endpoint endpoint) {
        if (cycle.decodesOn(endpoint)) {
            cycle.get(destination).add(endpoint);
        }
    }

    /** Among the peers within a block of the longest match, one with a short queue is the likelier. */
    @Override
    public void onRequest(Cycle cycle, Map<String, String> headers) {
        List<Endpoint> pool = cycle.pool().endpoints();
        Endpoint computing = cycle.prefill() != null
                ? cycle.prefill()
                : cycle.get(destination).stream().findFirst().orElse(null);
        if (computing == null) {
            return;
        }
        PrefixMatch match = prefixes.match(cycle);
        List<Endpoint> peers = pool.stream()
                .filter(peer -> match.matchedTokens(peer) - match.matchedTokens(computing) >= minLead
                        && !peer.health().isFailing()
                        && !peer.address().equals(computing.address())
                        && Revisions.canPair(computing, peer))
                .toList();
        int longest = peers.stream().mapToInt(match::matchedBlocks).max().orElse(0);
        double drawn = 0;
        for (Endpoint peer : peers) {
            double waiting = peer.freshMetrics(cycle.now()).waiting();
            double weight =
                    match.matchedBlocks(peer) < longest - 1 ? 0 : 1 / (1 + (Double.isNaN(waiting) ? 0 : waiting));
            drawn += weight;
            if (cycle.random().nextDouble() * drawn < weight) {
                headers.put(HEADER, peer.address().toString());
            }
        }
    }
}
