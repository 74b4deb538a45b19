package io.epp.datastore.scrape;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.netty.buffer.Unpooled;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;

/** Reads pages without a socket, and writes small ones. */
final class Pages {
    static final Catalog BUILT_IN = new Catalog(Map.of());

    private Pages() {}

    static String vllm(int waiting) {
        return """
                vllm:num_requests_waiting{engine="0"} %d
                vllm:num_requests_running{engine="0"} 2
                vllm:kv_cache_usage_perc{engine="0"} 0.5
                """.formatted(waiting);
    }

    /** Engine N has N waiting, 2N running, N tenths of its cache in use, and N + 1 blocks of 16 tokens. */
    static String engines(int... labels) {
        StringBuilder page = new StringBuilder();
        for (int label : labels) {
            page.append("""
                    vllm:num_requests_waiting{engine="%1$d"} %1$d
                    vllm:num_requests_running{engine="%1$d"} %2$d
                    vllm:kv_cache_usage_perc{engine="%1$d"} 0.%1$d
                    vllm:cache_config_info{engine="%1$d",block_size="16",num_gpu_blocks="%3$d"} 1
                    """.formatted(label, 2 * label, label + 1));
        }
        return page.toString();
    }

    static String withRanks(int ranks) {
        StringBuilder page = new StringBuilder();
        IntStream.range(0, ranks)
                .forEach(rank -> page.append("vllm:num_requests_waiting{engine=\"" + rank + "\"} 1\n"));
        return page.toString();
    }

    static Page read(String text) {
        return read(BUILT_IN, text.getBytes(UTF_8));
    }

    /** Feeds the bytes in chunks that end at these ascending offsets. */
    static Page read(Catalog catalog, byte[] bytes, int... cuts) {
        PageReader reader = new PageReader(catalog);
        int start = 0;
        for (int cut : cuts) {
            reader.feed(Unpooled.wrappedBuffer(bytes).setIndex(start, cut));
            start = cut;
        }
        reader.feed(Unpooled.wrappedBuffer(bytes).readerIndex(start));
        return Objects.requireNonNull(reader.finish());
    }
}
