package inuse

import "github.com/schemacar/schemacar/internal/status"

// A cause is why a new pod would not start in an outage, or why that is unknown. They are listed in this order.
type cause uint8

const (
	none cause = iota
	badSource
	unloaded
	missing
	otherVersion
	spelling
	tooOld
	missingKey
	unmatched
	forbidden
	partialList
	unpredicted
	registryOnly
	passesThrough
	otherCluster
	plainKey
	bodyLost
	pending
	overflowed
	recordLost
	nothingAsked
	causes // how many there are
)

const pull = "`schemacar bundle pull --used-by ADMIN_URL`"

func failing(word, why, next string) status.Gap {
	return status.Gap{Cause: word, Verdict: status.NotReady, Why: why, Next: next}
}

func pullable(word, why, next string) status.Gap {
	gap := failing(word, why, next)
	gap.Pullable = true
	return gap
}

func unknown(word, why, next string) status.Gap {
	return status.Gap{Cause: word, Verdict: status.Unknown, Why: why, Next: next}
}

var gaps = [causes]status.Gap{
	badSource: failing("bad_source", "The last load of these failed. This pod may go on with a last good copy, but a new pod has none.",
		"Mend or replace them; the list of sources has the error."),
	unloaded: failing("not_loaded", "A required bundle cannot be loaded, and without its pins and states no producer is given a version.",
		"Mend that source, or deliver the bundle as a file or a ConfigMap."),
	missing: pullable("missing", "No bundle has the answer.", "Release a bundle from "+pull+"."),
	otherVersion: pullable("other_version", "No bundle has the version that this pod was given, so a new pod would get another.",
		"Release a bundle from "+pull+"."),
	spelling: pullable("spelling", "The version is bundled, but only the registry matches the client's spelling of it.",
		"Release a bundle from "+pull+", which records that spelling."),
	tooOld: pullable("too_old", "The bundle's answer is older than --max-stale.",
		"Release a fresh bundle, such as from "+pull+". With --pin, its latest never gets too old."),
	missingKey: pullable("missing_key", "No bundle has this encryption key.",
		"Release a bundle from "+pull+" once the key exists. It takes the keys that a schema's rules name; add --allow-sensitive if it warns of one."),
	unmatched: failing("unmatched", "No bundled version is the posted schema, and this pod has had no answer from the registry.",
		"Register the schema, let a pod ask for it while the registry is up, and release a bundle from "+pull+"."),
	forbidden: failing("forbidden", "The release does not let this version be written with.",
		"Deploy the application with the active version, or allow this one with `schemacar bundle reissue`."),
	partialList: failing("list", "Only a bundle of all that a list covers can answer it.",
		"Serve a mirror, or pull with --subject '*'. For a list under a prefix, --subject 'PREFIX*' will do."),
	unpredicted: failing("compatibility_check", "The sidecar predicts only a check against one version, and only that it passes.",
		"Check compatibility in the release pipeline, and not when the application starts."),
	registryOnly: failing("registry_only", "Only the registry can answer the request in this form, such as with this parameter or format, with a reference to latest, or without the subject's context.",
		"Change the client's settings, so that it asks in a plainer way."),
	passesThrough: failing("passes_through", "These are writes, or routes that the sidecar only passes on to the registry.",
		"Move them to the release pipeline."),
	otherCluster: failing("other_registry", "These name another logical registry, which no bundle serves.",
		"Set --target-sr-cluster if it is this one. Otherwise give that registry a sidecar of its own."),
	plainKey: unknown("plain_key", "The registry gives this data key unwrapped too, and no bundle holds that part. A new pod starts only if it can unwrap the key itself.",
		"Give the application access to the key service, and rehearse with an --upstream that nothing listens on."),
	bodyLost: {
		Cause: "not_kept", Verdict: status.Unknown, Pullable: true,
		Why:  "The sidecar has not kept the posted schema, for lack of room or because its metadata may be sensitive, so it cannot try it again.",
		Next: "Release a bundle from " + pull + ", which records the registry's answer to it.",
	},
	pending: {
		Cause: "pending", Verdict: status.Unknown, Pullable: true,
		Why: "The sidecar has not yet tried these with the present bundles.", Next: "Ask again.",
	},
	overflowed: unknown("overflow", "The pod has made more requests, or longer ones, than the sidecar remembers.",
		"Replace this pod, and check the new one. If that overflows too, serve a mirror of the whole registry, and rehearse with an --upstream that nothing listens on."),
	recordLost: unknown("lost_record", "The record of the requests before the sidecar's last start could not be read.",
		"Replace this pod, and check the new one."),
	nothingAsked: unknown("nothing_asked", "This pod has asked for nothing yet.", "Check again once the application has produced and consumed."),
}
