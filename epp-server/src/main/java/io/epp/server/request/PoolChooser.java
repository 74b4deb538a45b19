package io.epp.server.request;

import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Finds the pool of the requests that come in by one port. Any thread may call. */
public interface PoolChooser {
    /** The pool of every such request; null if each one's model decides, or there is none just now. */
    @Nullable
    PoolServices only();

    /**
     * The pool of a request, if there is no {@link #only} one.
     *
     * @param model empty if it names none
     * @param storedId the stored response that it names, or empty
     */
    default PoolServices choose(String model, String storedId) throws Rejection {
        return Objects.requireNonNull(only());
    }

    /** The models of all pools; null if this port's engines answer a call for the list themselves. */
    default @Nullable List<String> models() {
        return null;
    }
}
