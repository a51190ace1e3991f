import { RepobaseError } from '../base/errors.js'
import type { Config } from '../kv/config.js'
import type { Kv } from '../kv/kv.js'
import { openKv, type OpenOptions } from '../kv/open.js'

/** The open stores of a server, by the namespaces that they hold. */
export interface Catalog {
  find(namespace: string, tenant: string | undefined): Kv
  close(): Promise<void>
}

/** With a location in place of a configuration, that one store holds whichever namespace is named. */
export async function openCatalog(store: Config | string, options: OpenOptions): Promise<Catalog> {
  if (typeof store === 'string') {
    const kv = await openKv(store, options)
    return { find: (namespace, tenant) => kv.namespace(namespace, tenant), close: () => kv.close() }
  }

  const opened = new Map<string, Kv>()
  const close = async (): Promise<void> => {
    await Promise.all([...opened.values()].map((kv) => kv.close()))
  }
  try {
    for (const { backend } of store.namespaces.values()) {
      if (!opened.has(backend.name)) {
        opened.set(backend.name, await openKv(backend.location(), { ...backend.options, ...options }))
      }
    }
  } catch (error) {
    await close()
    throw error
  }
  return {
    find(namespace, tenant) {
      const configured = store.namespaces.get(namespace)
      if (!configured) throw new RepobaseError('no_store', `the namespace ${namespace} is not configured`)
      return opened.get(configured.backend.name)!.namespace(namespace, configured.shared ? undefined : tenant)
    },
    close,
  }
}
