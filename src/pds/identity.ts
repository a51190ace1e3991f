// From a handle or a DID to its account. Of a DID document, only what atproto uses is read, so that an
// oddity elsewhere in it does no harm.

import { isHandle } from '@atcute/lexicons/syntax'
import dns from 'node:dns/promises'
import { type Fields, isObject } from '../atproto/value/encode.js'
import { isDid } from '../atproto/syntax.js'
import { messageOf, RepobaseError } from '../base/errors.js'
import { quoted } from '../base/wording.js'
import { type Network, parseBody, Refusal, xrpcUrl } from './http.js'
import { serverOrigin, type Servers } from './servers.js'

export interface Account {
  did: string
  /** The one that its DID document claims. */
  handle: string | undefined
  document: object
  /** The account's own PDS. */
  home: string
}

const DEFAULT_PLC = 'https://plc.directory'

/** With a `pds`, that server resolves the handle. */
export async function resolveAccount(name: string, servers: Servers, network: Network): Promise<Account> {
  const bare = name.trim().replace(/^(@|at:\/\/)/, '')
  const handle = bare.startsWith('did:') ? undefined : bare.toLowerCase()
  if (handle === undefined ? !isResolvable(bare) : !isHandle(handle)) {
    throw new RepobaseError('usage', `${quoted(name)} is not a handle, a did:plc or a did:web`)
  }
  try {
    const did = handle ? await resolveHandle(handle, servers, network) : bare
    const account = accountIn(did, await fetchDocument(did, servers, network))
    if (handle && account.handle !== handle) throw new Error(`it points to ${did}, which does not claim it`)
    return account
  } catch (error) {
    const isUnknown = error instanceof Refusal && [400, 404, 410].includes(error.status)
    const reason = isUnknown ? `there is no such account; ${error.message}` : messageOf(error)
    throw new RepobaseError('network', `cannot resolve ${bare}: ${reason}`, { cause: error })
  }
}

function isResolvable(did: unknown): did is string {
  return isDid(did) && /^did:(plc|web):[^:]+$/.test(did)
}

async function resolveHandle(handle: string, { pds }: Servers, network: Network): Promise<string> {
  const did = pds
    ? parseBody((await network.request(xrpcUrl(pds, 'identity.resolveHandle', { handle }))).body).did
    : ((await didInDns(handle)) ?? (await didOnWeb(handle, network)))
  if (isResolvable(did)) return did
  throw new Error('it does not point to a did:plc or a did:web')
}

async function didInDns(handle: string): Promise<string | undefined> {
  const records = await dns.resolveTxt(`_atproto.${handle}`).catch(() => [])
  const claims = new Set(records.map((chunks) => chunks.join('')).filter((text) => text.startsWith('did=')))
  return claims.size === 1 ? [...claims][0].slice('did='.length) : undefined
}

async function didOnWeb(handle: string, network: Network): Promise<string> {
  const { body } = await network.request(new URL(`https://${handle}/.well-known/atproto-did`))
  return body.toString().trim().split(/\s/)[0]
}

async function fetchDocument(did: string, { plc = DEFAULT_PLC }: Servers, network: Network): Promise<Fields> {
  const [, method, id] = did.split(':')
  const url = method === 'plc' ? new URL(`/${did}`, plc) : webDocumentUrl(decodeURIComponent(id))
  return parseBody((await network.retrying(() => network.request(url, { redirect: 'manual' }))).body)
}

function webDocumentUrl(host: string): URL {
  if (/^localhost(:\d+)?$/.test(host)) return new URL(`http://${host}/.well-known/did.json`)
  if (/^[\w.-]+(:\d+)?$/.test(host)) return new URL(`https://${host}/.well-known/did.json`)
  throw new Error('its did:web does not name a host')
}

function accountIn(did: string, document: Fields): Account {
  if (document.id !== did) throw new Error(`the answer is not the DID document of ${did}`)
  const alias = [document.alsoKnownAs].flat().find((name) => String(name).startsWith('at://'))
  const handle = typeof alias === 'string' ? alias.slice('at://'.length).toLowerCase() : undefined
  const services = [document.service].flat().filter(isObject)
  const pds = services.find(({ id }) => id === '#atproto_pds' || id === `${did}#atproto_pds`)
  if (pds?.type !== 'AtprotoPersonalDataServer' || typeof pds.serviceEndpoint !== 'string') {
    throw new Error('its DID document names no PDS')
  }
  return { did, handle, document, home: serverOrigin(pds.serviceEndpoint) }
}
