package io.epp.datastore.fleet;

import io.epp.datastore.Datastore;
import io.epp.datastore.rules.ModelRules;

/** One of many pools, which discovery keeps current. One that goes and comes back is a new object. Any thread may read it. */
public final class NamedPool {
    /** For a pool that names no port of the picker. */
    public static final int NO_PORT = 0;

    private final String name;
    private final Datastore datastore = new Datastore();
    private volatile int port;
    private volatile ModelRules rules = ModelRules.EMPTY;
    private volatile String selection = "";

    public NamedPool(String name) {
        this.name = name;
    }

    public String name() {
        return name;
    }

    public Datastore datastore() {
        return datastore;
    }

    /** The picker's port on which gateways ask for this pool. */
    public int port() {
        return port;
    }

    public ModelRules rules() {
        return rules;
    }

    /** What it selects, in words. */
    public String selection() {
        return selection;
    }

    public void setPort(int picked) {
        port = picked;
    }

    public void setRules(ModelRules latest) {
        rules = latest;
    }

    public void setSelection(String words) {
        selection = words;
    }
}
