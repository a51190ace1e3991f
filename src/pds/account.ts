import { isHandle } from '@atcute/lexicons/syntax'
import { isDid } from '../atproto/syntax.js'
import { RepobaseError } from '../errors.js'
import { OWN_PREFIX } from '../repo/keys.js'
import type { RepoBase } from '../repo/repo-base.js'
import { jsonWrite } from '../repo/state.js'
import type { RepoView } from '../repo/view.js'
import { quoted } from '../wording.js'
import { type Network, rootCause } from './http.js'

export interface Servers {
  /** Talk to this server in place of the PDS that the DID document names. */
  pds?: string
  /** The PLC directory; https://plc.directory unless given. */
  plc?: string
}

export interface Account {
  did: string
  document: object
  /** The account's own PDS. */
  home: string
}

/** The origin of a URL or of a bare host name. */
export function serverOrigin(text: string): string {
  const url = URL.parse(text.includes('://') ? text : `https://${text}`)
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return url.origin
  throw new RepobaseError(
    'usage',
    'a server is given as a URL without a password, like https://pds.example.com',
  )
}

/** From a handle or a DID to its DID document. With a `pds`, that server resolves the handle. */
export async function resolveAccount(
  name: string,
  { pds, plc }: Servers,
  network: Network,
): Promise<Account> {
  const bare = name.trim().replace(/^(@|at:\/\/)/, '')
  const handle = bare.startsWith('did:') ? undefined : bare.toLowerCase()
  if (handle ? !isHandle(handle) : !(isDid(bare) && /^did:(plc|web):/.test(bare))) {
    throw new RepobaseError('usage', `${quoted(name)} is not a handle, a did:plc or a did:web`)
  }

  const { getAtprotoHandle, getPdsEndpoint } = await import('@atcute/identity')
  const resolvers = await import('@atcute/identity-resolver')
  const options = (): { signal: AbortSignal } => ({ signal: AbortSignal.timeout(network.timeout) })
  try {
    const handles = async (): Promise<import('@atcute/identity-resolver').HandleResolver> =>
      pds
        ? new resolvers.XrpcHandleResolver({ serviceUrl: pds })
        : new resolvers.CompositeHandleResolver({
            strategy: 'dns-first',
            methods: {
              dns: new (await import('@atcute/identity-resolver-node')).NodeDnsHandleResolver(),
              http: new resolvers.WellKnownHandleResolver(),
            },
          })
    const did = isHandle(handle)
      ? await (await handles()).resolve(handle, options())
      : (bare as `did:${'plc' | 'web'}:${string}`)
    const document = await new resolvers.CompositeDidDocumentResolver({
      methods: {
        plc: new resolvers.PlcDidDocumentResolver({ apiUrl: plc }),
        web: new resolvers.WebDidDocumentResolver(),
      },
    }).resolve(did, options())

    if (document.id !== did) throw new Error(`the DID document is that of ${document.id}`)
    if (handle && getAtprotoHandle(document)?.toLowerCase() !== handle) {
      throw new Error(`it points to ${did}, which does not claim it`)
    }
    const home = getPdsEndpoint(document)
    if (!home) throw new Error('its DID document names no PDS')
    return { did, document, home: serverOrigin(home) }
  } catch (error) {
    const unknown =
      error instanceof resolvers.DidNotFoundError || error instanceof resolvers.DocumentNotFoundError
    throw new RepobaseError(
      'network',
      `cannot resolve ${bare}: ${unknown ? 'there is no such account' : rootCause(error)}`,
      { cause: error },
    )
  }
}

const SERVERS_KEY = `${OWN_PREFIX}servers`

/** The servers that were named when this repo's account was last pulled. */
export async function recallServers({ kv, head }: RepoView): Promise<Servers> {
  const { did, ...servers } = JSON.parse((await kv.get(SERVERS_KEY))?.value.toString() ?? '{}') as Servers & {
    did?: string
  }
  return did === head.did ? servers : {}
}

export async function rememberServers(repo: RepoBase, servers: Servers): Promise<void> {
  await repo.change({}, (set) =>
    set.writePlain(
      new Map([[SERVERS_KEY, jsonWrite(SERVERS_KEY, JSON.stringify({ did: set.head.did, ...servers }))]]),
    ),
  )
}
