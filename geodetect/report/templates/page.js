const [tables, mapData] = ["tables-data", "map-data"].map((id) => JSON.parse(document.getElementById(id).textContent));
const listings = Object.entries(tables)
  .filter(([name]) => document.querySelector(`#${name} noscript`))
  .map(([name, table]) => Object.assign(new Listing(document.getElementById(name), table), { isOnMap: name in mapData.marks }));
for (const listing of listings) listing.filter();
const overview = new Overview(document.getElementById("overview"), mapData, listings.filter(({ isOnMap }) => isOnMap));

// After Back, a browser may have put values into the controls again.
addEventListener("pageshow", () => listings.forEach((listing) => listing.filter()));
addEventListener("beforeprint", () => {
  overview.setPrinting(true);
  for (const listing of listings) listing.showAll();
});
addEventListener("afterprint", () => {
  overview.setPrinting(false);
  for (const listing of listings) listing.show(listing.page);
});
