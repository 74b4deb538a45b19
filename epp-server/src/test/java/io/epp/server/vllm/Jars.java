package io.epp.server.vllm;

import io.epp.server.Jar;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Starts the packaged jar, as a picker or a sidecar. */
final class Jars {
    private Jars() {}

    static Jar start(Map<String, String> environment, List<String> arguments) throws IOException {
        Map<String, String> all = new HashMap<>(environment);
        // The optimizing compiler would take more processor time from the engines than these short runs win back.
        all.put("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1");
        return new Jar(Results.folder(), "256m", all, arguments);
    }
}
