package io.epp.scheduling.config.legacy;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** The process's variables, and which of them a config has put to use. */
public final class Environment {
    private final Map<String, String> variables;
    private final Set<String> used = ConcurrentHashMap.newKeySet();

    public Environment(Map<String, String> variables) {
        this.variables = variables;
    }

    public List<String> unused() {
        return variables.keySet().stream()
                .filter(name -> !used.contains(name))
                .sorted()
                .toList();
    }

    Optional<String> get(String name) {
        used.add(name);
        return Optional.ofNullable(variables.get(name)).map(String::strip).filter(value -> !value.isEmpty());
    }

    boolean isOn(String name) {
        return get(name).filter("true"::equalsIgnoreCase).isPresent();
    }
}
