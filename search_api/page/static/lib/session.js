// Who the server takes this page for: the role of its token, and the invitation in its address.

export const session = { role: "", tokens: false, invitation: "" };

export const mayWrite = () => session.role === "write";

/** Whether this page may hand in tasks and play the game that it shows. */
export const mayTakePart = () => mayWrite() || Boolean(session.invitation);
