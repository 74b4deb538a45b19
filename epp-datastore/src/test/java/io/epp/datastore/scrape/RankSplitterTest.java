package io.epp.datastore.scrape;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Datastore;
import io.epp.datastore.PoolSnapshot;
import io.epp.testing.Pools;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class RankSplitterTest {
    @Test
    void portsThatSplitTogetherMakeOneSnapshot() {
        Datastore datastore = Pools.of(20);
        PoolSnapshot unsplit = datastore.snapshot();
        RankSplitter splitter = new RankSplitter(datastore);
        Page page = Pages.read(Pages.withRanks(8));
        List<PoolSnapshot> reportedInto = new ArrayList<>();

        datastore.subscribeToPorts((ports, removed) ->
                ports.forEach(port -> splitter.onPage(port, page, 0, () -> reportedInto.add(datastore.snapshot()))));
        assertThat(datastore.snapshot()).isSameAs(unsplit);
        splitter.flush();
        splitter.flush();

        assertThat(datastore.snapshot().endpoints()).hasSize(160);
        assertThat(reportedInto).hasSize(20).containsOnly(datastore.snapshot());
    }
}
