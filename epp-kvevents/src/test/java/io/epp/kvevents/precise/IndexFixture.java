package io.epp.kvevents.precise;

import io.epp.datastore.Endpoint;
import io.epp.kvevents.KvEvent;
import io.epp.kvevents.TierWeights;
import io.epp.kvevents.TokenChain;
import io.epp.kvevents.precise.PreciseIndex.Matches;
import io.epp.testing.Pools;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;

/** An index, a pool of eight ranks and a prompt of eight 16-token blocks. */
abstract class IndexFixture {
    static final String MODEL = "base";
    static final int[] PROMPT = Store.prompt(1, 128);

    final AtomicLong maxBytes = new AtomicLong(Long.MAX_VALUE);
    final PreciseIndex index = new PreciseIndex(maxBytes::get);
    final List<Endpoint> pool = Pools.of(8).snapshot().endpoints();
    final Endpoint rank = pool.get(0);
    final Endpoint other = pool.get(1);

    static Store prompt() {
        return Store.of(PROMPT);
    }

    void publish(KvEvent... events) {
        publish(rank, events);
    }

    void publish(Endpoint publisher, KvEvent... events) {
        index.apply(publisher, "", List.of(events));
    }

    Matches lookup(int[] tokens) {
        return index.lookup(MODEL, false, "", TokenChain.keysOf(tokens), TierWeights.DEFAULT);
    }

    Matches lookup(String model, String salt) {
        return index.lookup(model, false, salt, TokenChain.keysOf(PROMPT), TierWeights.DEFAULT);
    }

    int run() {
        return lookup(PROMPT).run(rank);
    }

    double weighted() {
        return lookup(PROMPT).weighted(rank);
    }
}
