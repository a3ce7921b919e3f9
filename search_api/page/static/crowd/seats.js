// The keys by which this browser is a player in games of Ask'nSeek.
//
// The browser keeps them until the game ends, so that a closed tab locks nobody out. A tab also keeps the one that it
// plays with, so that two people can play in one browser.

import { post, withQuery } from "../lib/api.js";
import { session } from "../lib/session.js";
import { Shelf } from "../lib/stored.js";
import { requireUser } from "../lib/user.js";

const shelf = new Shelf("seat", 20);

/** Each is {id, role, key, master, address}. */
export const unfinishedGames = () => shelf.names().map((name) => shelf.get(name));
export const seatsIn = (id) => unfinishedGames().filter((seat) => seat.id === id);
export const forgetSeat = (id, role) => shelf.delete(`${id}-${role}`);

export const keyOf = (id) => sessionStorage.getItem(`resight-game-${id}`);
export const takeSeat = ({ id, key }) => sessionStorage.setItem(`resight-game-${id}`, key);

async function sit(path, body) {
  const { key, game: { id, role, master } } = await post(path, { user: await requireUser(), ...body });
  const address = withQuery(`#/seek/${id}`, { invitation: session.invitation });
  shelf.set(`${id}-${role}`, { id, role, key, master, address });
  takeSeat({ id, key });
  return id;
}

/** Both give the game's id. Without a picture, the server chooses one. */
export const openGame = ({ image, name } = {}) => sit("/games", { image, name });
export const joinGame = (id) => sit(`/games/${id}/seeker`);
