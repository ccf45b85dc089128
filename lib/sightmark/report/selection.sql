-- From the public tables to what the pages show. Every order ends in an id, so that the same
-- snapshot always gives the same site. `turn` is a row's order on its POI's page.

CREATE MACRO licence_name(licence) AS coalesce(nullif(trim(licence), ''), 'unknown');
CREATE MACRO is_position(lat, lon) AS abs(lat) <= 90 AND abs(lon) <= 180 AND (lat != 0 OR lon != 0);

CREATE TABLE places AS
SELECT *, row_number() OVER (
    ORDER BY lat IS NULL, status = 'area', n_users DESC, n_photos DESC, name, poi_id) AS number
FROM pois QUALIFY number <= getvariable('max_pois') ORDER BY number;

-- Each member of each place, narrow because it is sorted several times.
CREATE TABLE views AS
SELECT number, photo_id, closeness, content_hash, user_id, licence,
    if(is_position(photos.lat, photos.lon), photos.lat, NULL) AS lat, photos.lon,
    duplicate_of IS NOT NULL AS copied,
    photo_id IS NOT DISTINCT FROM cover_photo AS covers,
    photos.poi_id IS NOT DISTINCT FROM places.poi_id AS at_home,
    len(getvariable('licences')) = 0
        OR list_contains(getvariable('licences'), lower(licence_name(licence))) AS allowed,
    allowed AND coalesce(content_hash IN (SELECT content_hash FROM thumbnails), false) AS pictured
FROM members JOIN places USING (poi_id) JOIN photos USING (photo_id);

-- Evenly spaced by rank, from the closest view to the farthest, each picture once.
CREATE TABLE strips AS
WITH distinct_views AS (
    SELECT number, photo_id, closeness FROM views WHERE allowed
    QUALIFY row_number() OVER (
        PARTITION BY number, content_hash, if(content_hash IS NULL, photo_id, NULL)
        ORDER BY copied, photo_id) = 1
), ranked AS (
    SELECT number, photo_id,
        row_number() OVER (PARTITION BY number ORDER BY closeness DESC, photo_id) - 1 AS turn,
        greatest(1, (count(*) OVER (PARTITION BY number) - 1)
            / (getvariable('photos_per_poi') - 1)) AS step
    FROM distinct_views
)
SELECT number, photo_id, turn FROM ranked WHERE turn = round(round(turn / step) * step);

-- The POI's own cover, unless its licence is not shown.
CREATE TABLE covers AS
SELECT number, min_by(photo_id, (NOT covers, -coalesce(closeness, 0), photo_id)) AS photo_id
FROM views WHERE pictured GROUP BY number;

-- The strongest edge that proves something. A near-copy or one user's burst always matches, and
-- two photos whose best POI is another may have matched on that other one.
CREATE TABLE pairs AS
SELECT a.number, min_by({'photo_ids': [src, dst], 'inliers': inliers}, (
        a.copied OR b.copied,
        NOT (a.at_home AND b.at_home),
        coalesce(list_distance(transform, [1, 0, 0, 0, 1, 0]) < 0.1, false),
        coalesce(a.user_id = b.user_id, false),
        -inliers, src, dst)) AS edge
FROM edges
JOIN views a ON a.photo_id = src
JOIN views b ON b.photo_id = dst AND b.number = a.number
WHERE a.pictured AND b.pictured AND a.content_hash != b.content_hash
GROUP BY a.number;

CREATE TABLE shown AS
WITH chosen AS (
    SELECT 'strip' AS use, number, photo_id, turn, NULL AS inliers FROM strips
    UNION ALL SELECT 'cover', number, photo_id, 0, NULL FROM covers
    UNION ALL SELECT 'pair', number, unnest(edge.photo_ids), unnest([0, 1]), edge.inliers FROM pairs
)
SELECT chosen.*, closeness, pictured, views.content_hash, views.user_id, views.lat, views.lon,
    title, tags, author, photos.licence, source_url
FROM chosen JOIN views USING (number, photo_id) JOIN photos USING (photo_id) ORDER BY number;

CREATE TABLE cameras AS
WITH spots AS (
    SELECT number, lat, lon, count(*) AS n, round(avg(closeness), 2) AS closeness FROM views
    WHERE lat IS NOT NULL GROUP BY number, lat, lon
)
SELECT *, sum(n) OVER (PARTITION BY number) AS geotagged,
    row_number() OVER (PARTITION BY number ORDER BY hash(lat, lon), lat, lon) AS turn
FROM spots QUALIFY turn <= getvariable('cameras_per_poi') ORDER BY number;

-- Changes, with what is needed to link them. A successor that has no page stays unnamed.
CREATE TABLE told AS
SELECT changes.*, own.number,
    coalesce(own.name, if(change = 'split', NULL, name_after), name_before) AS name,
    successor.number AS successor_number, successor.name AS successor_name
FROM changes
LEFT JOIN places own ON own.poi_id = changes.poi_id
LEFT JOIN places successor ON successor.poi_id = changes.successor_id;
